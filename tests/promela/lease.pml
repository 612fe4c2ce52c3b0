// A run on a GPU from its first launch to its last: two teams, as two roles in a row or as two
// replicas of one, under leases that end at any moment or never, and a stop at any moment or never.
//
//   here            stands for                              in
//   Source          RecordWriter::publish, publish_end      record_writer.cpp
//   Team            serve_grid, RoleLoop::serve             kernel_entry.hpp, role_loop.hpp
//   Sink            SinkEndpoint::take, over a QueueReader  sink_endpoint.cpp, queue_reader.cpp
//   Supervisor      the CUDA stream, then SupervisorBlock   supervisor_block.hpp
//   Runner          LaunchChain, Runner::shut_down          launch_chain.cpp, runner.cpp
//   slot, released  the rings, and each team's queue        ring.hpp, result_queue.hpp
//   TeamState       TeamProgress, and the ring positions    role_layout.hpp
//   spill           the spilled pending message             stage_outputs.hpp
//   stop_commanded  HostCommands::lease_ns == stop          lease.hpp
//   expired         GridSignals::expired                    lease.hpp
//   team_produced   TeamCounters::produced                  role_layout.hpp
//   drained, lost   the host's counts from that             record_accounting.cpp
//
// A message is one word that lands at once, which ring.pml justifies. A poll that changes nothing
// is no step. Lease numbers are taken relative to the current launch, so there may be any number of
// leases. The clock and `last_result` only choose when a lease expires, and here it may at any
// time. All teams' counters are read at one instant. One thread writes and closes the source;
// close.pml has several. Last results are in markers.pml, and clusters in cluster.pml.
//
// Checked: results come once, whole and in order, and the end marker last; a stage never runs twice
// on a record; the counts are true; a launch that starts after the stop does nothing; and, under
// weak fairness, the claim at the end of this file.

#include "planted.pml"

#define RESULT_NOT_SAVED 1
#define SENDING_NOT_SAVED 2
#define WAIT_MISSES_STOP 3
#define LEAVES_BEFORE_POLLING 4
#define NO_SUCCESSOR 5
#define END_NOT_PASSED_ON 6
#define COUNTED_BEFORE_SENT 7
#define ONE_REPLICA_ENDS_ROLE 8
#define STOP_NOT_PASSED_ON 9
#define NOT_HELD_BACK 10
#define COUNTS_NOT_CLEARED 11
#define TURNED_AWAY_UNCOUNTED 12

#define DEPTH 2  // of rings in slots, and of queues in words
#define RECORDS 3
#define SUCCESSORS 2

// A word is its position plus 1, which stands for the stamp, over a record's number or END.
#define END RECORDS
#define GARBAGE 15
#define word_for(position, data) ((position + 1) << 4 | (data))
#define at(ring, position) slot[(ring) * DEPTH + (position) % DEPTH]
#define has_come(ring, position) (at(ring, position) >> 4 == position + 1)
#define data_at(ring, position) (at(ring, position) & 15)

// One result is longer than its queue.
#define words_of(record) (record == 1 -> DEPTH + 1 : 1)

// Ring 0 is the source's, and team t writes to ring t + 1. Those that the sink reads are queues.
// A ring's released word has the ring's number, and the second replica's is number 3.
#define me (_pid - 1)
#define step (replicas -> 2 : 1)
#define in_ring (replicas -> 0 : me)
#define out_ring (me + 1)
#define own_released (replicas -> 3 * me : me)
#define has_queue (replicas || me == 1)
#define has_room(ring, position) (position < released[ring] + DEPTH)

#define NOT_EXPIRED 0
#define THIS_LEASE 1
#define NEVER 2
#define has_expired (expired != NOT_EXPIRED)

typedef TeamState {
  byte read_at;  // the input ring's position, which is also `TeamProgress::produced`
  byte write_at;  // the output ring's position
  byte unsent;  // words of the pending message
  bool sending;
  bool ends;
  bool ended
}

bool replicas;
byte slot[3 * DEPTH];
byte released[4];

TeamState saved[2];
byte spill[2] = GARBAGE;
byte team_produced[2];
bool team_ended[2];

bool stop_commanded;
byte expired;
byte arrived;
bool admitted;
byte departed;
bool running[2];
byte queued;   // launches that have not started
bool unbegun;  // one has, and the supervisor has not yet stored `HostCommands::begun`
bool launched;
bool is_late;  // no part of the protocol: the current launch has started after the stop
bool halted;

byte pushed;
bool closed;
byte answered;
bool sink_ended;

byte next_to_run[2];  // no part of the protocol: what the check expects of each team's stage

hidden byte runs_once;
hidden byte late_launch_is_idle;
hidden byte result_is_next;
hidden byte counts_are_true;
hidden byte drained_is_true;

#define lesser(a, b) (a < b -> a : b)
#define produced (replicas -> lesser(team_produced[0], team_produced[1]) : team_produced[1])
#define all_reached(t) (team_produced[t] == produced || planted(ONE_REPLICA_ENDS_ROLE))
#define team_ends_role(t) (team_ended[t] && all_reached(t))
#define role_ended (team_ends_role(1) || (replicas && team_ends_role(0)))
#define drained (closed && (role_ended || produced == pushed))
#define lost (pushed - produced)

// Nothing obliges the host to touch a ring between the stop and the last block's leaving. This step
// lets a process idle in a fair run, so that no block gets out of a wait by the host's help.
#define may_idle (stop_commanded && !halted)

#define source_has_room (has_room(0, pushed) && (!replicas || has_room(3, pushed)))

active proctype Source() {
  do
  :: d_step { pushed < RECORDS && !closed && !stop_commanded && source_has_room ->
       at(0, pushed) = word_for(pushed, pushed);
       pushed++
     }
  :: d_step { !closed && !stop_commanded -> closed = true }
  :: d_step { closed && source_has_room -> at(0, pushed) = word_for(pushed, END) }
     break
  :: may_idle
  od
}

// `LeaseWait::until` gives up only if the lease had expired before a poll that failed.
#define polls (!(planted(LEAVES_BEFORE_POLLING) && has_expired))
#define gives_up(ready) (has_expired && !(polls && ready))

#define ignores_stop (planted(WAIT_MISSES_STOP) && expired == NEVER)

#define can_send has_room(out_ring, team.write_at)
#define can_start (has_queue || can_send)
#define can_take has_come(in_ring, team.read_at)

// Leaves zeroes behind, so that a dead copy adds no states.
inline move(to, from) {
  to.read_at = from.read_at; to.write_at = from.write_at; to.unsent = from.unsent;
  to.sending = from.sending; to.ends = from.ends; to.ended = from.ended;
  from.read_at = 0; from.write_at = 0; from.unsent = 0;
  from.sending = false; from.ends = false; from.ended = false
}

inline send_word() {
  at(out_ring, team.write_at) = word_for(team.write_at, result);
  team.write_at++
}

active [2] proctype Team() {
  TeamState team;
  byte result = GARBAGE;
launch:
  atomic { running[me] -> arrived++ }
  atomic {
    if
    // A block that sees a stop looks once more whether it was admitted.
    :: expired == NEVER && !admitted ->
       departed = departed + !planted(TURNED_AWAY_UNCOUNTED);
       running[me] = false;
       goto launch
    :: admitted || planted(NOT_HELD_BACK) ->
       late_launch_is_idle = !is_late;
       assert(late_launch_is_idle);
       move(team, saved[me]); result = spill[me]; spill[me] = GARBAGE
    fi
  }
  do
  // `StageOutputs::flush`, and `finish_job`.
  :: d_step { team.unsent > 0 && can_send -> send_word(); team.unsent-- }
  :: atomic {
       team.unsent > 0 && !can_send && has_expired && !ignores_stop;
       goto leave
     }
  :: atomic {
       team.sending && team.unsent == 0;
       d_step {
         team.sending = false;
         result = GARBAGE;
         team.ended = team.ends;
         team.read_at = team.read_at + (team.ends -> 0 : step);
         released[own_released] = team.read_at;
         team_produced[me] = team.read_at;
         team_ended[me] = team.ended
       }
       // A team that has worked leaves if its last wait happened to see the lease expire.
       if
       :: has_expired -> goto leave
       :: true
       fi
     }
  // `await_record`, `run_job` and `send`. Room comes first and is never taken back.
  :: d_step {
       !team.sending && !team.ended && can_start && can_take && polls;
       result = data_at(in_ring, team.read_at);
       team.ends = result == END;
       runs_once = team.ends || result == next_to_run[me];
       assert(runs_once);
       next_to_run[me] = next_to_run[me] + step;
       team.sending = true;
       if
       :: team.ends && planted(END_NOT_PASSED_ON)
       :: else ->
          if
          :: has_queue -> team.unsent = words_of(result)
          :: else -> send_word()
          fi
       fi;
       if
       :: planted(COUNTED_BEFORE_SENT) && !team.ends -> team_produced[me] = team.read_at + step
       :: else
       fi
     }
  :: atomic { !team.sending && gives_up(!team.ended && can_start && can_take) -> goto leave }
  od;
leave:
  atomic {
    // Shared memory, where `result` lies, ends with the launch.
    spill[me] = (planted(RESULT_NOT_SAVED) -> GARBAGE : result);
    result = GARBAGE;
    if
    :: planted(SENDING_NOT_SAVED) -> team.sending = false; team.unsent = 0
    :: else
    fi;
    move(saved[me], team);
    departed++;
    running[me] = false;
    goto launch
  }
}

// Results are taken from the replicas' queues in turn.
#define queue (replicas -> 1 + answered % 2 : 2)
#define sink_can_read has_come(queue, released[queue])
#define next_data data_at(queue, released[queue])

active proctype Sink() {
  byte words;  // of the current result
  do
  :: d_step { !sink_ended && sink_can_read ->
       sink_ended = next_data == END;
       result_is_next = answered == (sink_ended -> pushed : next_data);
       assert(result_is_next);
       released[queue]++;
       words++;
       if
       :: !sink_ended && words == words_of(answered) -> answered++; words = 0
       :: else
       fi
     }
  // The last poll, after which `take` says that the stream has ended.
  :: d_step { halted && (sink_ended || !sink_can_read) ->
       counts_are_true = pushed == answered + lost;
       assert(counts_are_true)
     }
     break
  :: may_idle
  od
}

inline pass_stop_on() {
  stop_commanded;
  expired = (planted(STOP_NOT_PASSED_ON) -> expired : NEVER)
}

active proctype Supervisor() {
launch:
  atomic {
    d_step { queued > 0 ->
      queued--; launched = true; unbegun = true; is_late = stop_commanded;
      running[0] = true; running[1] = true
    }
  }
  if
  :: atomic { pass_stop_on(); goto wait_for_blocks }
  :: !stop_commanded
  fi;
  if
  :: d_step { arrived >= 2 -> admitted = true; unbegun = false }
  :: atomic { pass_stop_on(); goto wait_for_blocks }
  fi;
  do
  :: atomic { expired == NOT_EXPIRED -> expired = THIS_LEASE }
  :: expired == NOT_EXPIRED && !stop_commanded  // the lease has time left, and may be endless
  :: atomic { pass_stop_on(); break }
  :: departed >= 2 -> break
  od;
wait_for_blocks:
  atomic {
    departed >= 2 && !running[0] && !running[1];
    d_step {
      if
      :: planted(COUNTS_NOT_CLEARED) -> arrived = 2; departed = 2
      :: else -> arrived = 0; departed = 0
      fi;
      launched = false; admitted = false; is_late = false;
      expired = (expired == NEVER -> NEVER : NOT_EXPIRED)
    }
    goto launch
  }
}

#define wants_launch (queued + unbegun < SUCCESSORS && !(planted(NO_SUCCESSOR) && pushed > 0))

active proctype Runner() {
  atomic {
    if :: replicas = false :: replicas = true fi;
    // The second replica starts at the second record.
    saved[1].read_at = replicas; team_produced[1] = replicas; next_to_run[1] = replicas
  }
  do
  :: d_step { wants_launch -> queued++ }
  :: !wants_launch  // nothing obliges anyone to stop
  :: d_step {
       // If the host finds the run drained, it stops before its deadline, and must lose nothing.
       drained_is_true = !drained || lost == 0;
       assert(drained_is_true);
       stop_commanded = true
     }
     break
  od;
  atomic { queued == 0 && !launched -> halted = true }
}

// Without a stop every record is answered and the end marker follows. After one every block leaves.
ltl finishes { [] <> (halted || (sink_ended && !stop_commanded)) }
