// A run on a GPU from its first launch to its last: two teams, as two roles in a row or as two
// replicas of one, under leases that end at any moment or never, and a stop at any moment or never.
//
//   here                  stands for                                  in
//   Source                RecordWriter::publish and publish_end       record_writer.cpp
//   Team                  serve_grid, and Role::serve                 grid.hpp, role.hpp
//   Sink                  SinkEnd::take, over a QueueCollector        sink_end.cpp
//   Steward               the CUDA stream, then Steward::serve        grid.hpp
//   Runner                Leases::serve and stop, Runner::shut_down   leases.cpp, runner.cpp
//   slot, released        the rings, and each team's queue            ring.hpp, queue.hpp
//   Place, spill          Progress, the places and the spilt parcel   wiring.hpp, dispatch.hpp
//   stop_ordered, called  Orders::term_ns == stop, Control::called    lease.hpp
//   tally, drained, lost  Tally::produced, and the counts from it     rig.cpp, accounts.cpp
//
// A message is one word that lands at once, which ring.pml justifies. A poll that changes nothing
// is no step. Lease numbers and the counts of blocks are taken relative to the launch in hand, so
// there may be any number of leases. The clock and the pulse only choose when the steward calls,
// and here it may at any time. Tallies are read at one instant. One thread writes and closes the
// source; close.pml has several.
//
// Checked: results come once, whole and in order, and the end marker last; a stage never runs twice
// on a record; the counts are true; a launch that starts after the stop does nothing; and, under
// weak fairness, the claim at the end of this file.

#include "planted.pml"

#define RESULT_NOT_SAVED 1
#define SENDING_NOT_SAVED 2
#define WAIT_MISSES_STOP 3
#define LEAVES_BEFORE_LOOKING 4
#define NO_SUCCESSOR 5
#define END_NOT_PASSED_ON 6
#define COUNTED_BEFORE_SENT 7
#define ONE_REPLICA_ENDS_ROLE 8
#define STOP_NOT_PASSED_ON 9
#define NOT_HELD_BACK 10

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
#define inlet (replicas -> 0 : me)
#define outlet (me + 1)
#define own_released (replicas -> 3 * me : me)
#define has_queue (replicas || me == 1)
#define has_room(ring, position) (position < released[ring] + DEPTH)

#define NOT_CALLED 0
#define THIS_LEASE 1
#define NEVER 2
#define over (called != NOT_CALLED)

typedef Place {
  byte taken;  // the inlet's position, which is also `Progress::produced`
  byte given;  // the outlet's position
  byte unsent;  // words of the parcel
  bool sending;
  bool ends;
  bool ended
}

bool replicas;
byte slot[3 * DEPTH];
byte released[4];

Place saved[2];
byte spill[2] = GARBAGE;
byte tally[2];
bool tally_ended[2];

bool stop_ordered;
byte called;
byte arrived;
bool admitted;
byte departed;
bool running[2];
byte queued;   // launches that have not started
bool unbegun;  // one has, and the steward has not yet stored `Orders::begun`
bool launched;
bool is_late;  // no part of the protocol: the launch in hand has started after the stop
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
#define produced (replicas -> lesser(tally[0], tally[1]) : tally[1])
#define all_reached(t) (tally[t] == produced || planted(ONE_REPLICA_ENDS_ROLE))
#define team_ends_role(t) (tally_ended[t] && all_reached(t))
#define role_ended (team_ends_role(1) || (replicas && team_ends_role(0)))
#define drained (closed && (role_ended || produced == pushed))
#define lost (pushed - produced)

// Nothing obliges the host to touch a ring between the stop and the last block's leaving. This step
// lets a process idle in a fair run, so that no block gets out of a wait by the host's help.
#define may_idle (stop_ordered && !halted)

#define source_has_room (has_room(0, pushed) && (!replicas || has_room(3, pushed)))

active proctype Source() {
  do
  :: d_step { pushed < RECORDS && !closed && !stop_ordered && source_has_room ->
       at(0, pushed) = word_for(pushed, pushed);
       pushed++
     }
  :: d_step { !closed && !stop_ordered -> closed = true }
  :: d_step { closed && source_has_room -> at(0, pushed) = word_for(pushed, END) }
     break
  :: may_idle
  od
}

// `Watch::until` gives up only if the lease was over before a poll that failed.
#define looks (!(planted(LEAVES_BEFORE_LOOKING) && over))
#define gives_up(ready) (over && !(looks && ready))

#define can_send has_room(outlet, place.given)
#define can_start (has_queue || can_send)
#define can_take has_come(inlet, place.taken)

// Leaves zeroes behind, so that a dead copy adds no states.
inline move(to, from) {
  to.taken = from.taken; to.given = from.given; to.unsent = from.unsent;
  to.sending = from.sending; to.ends = from.ends; to.ended = from.ended;
  from.taken = 0; from.given = 0; from.unsent = 0;
  from.sending = false; from.ends = false; from.ended = false
}

inline send_word() {
  at(outlet, place.given) = word_for(place.given, result);
  place.given++
}

active [2] proctype Team() {
  Place place;
  byte result = GARBAGE;
launch:
  atomic { running[me] -> arrived++ }
  atomic {
    if
    :: called == NEVER -> running[me] = false; goto launch
    :: called != NEVER && (admitted || planted(NOT_HELD_BACK)) ->
       late_launch_is_idle = !is_late;
       assert(late_launch_is_idle);
       move(place, saved[me]); result = spill[me]; spill[me] = GARBAGE
    fi
  }
  do
  // `Dispatch::flush`, and `finish_job`.
  :: d_step { place.unsent > 0 && can_send -> send_word(); place.unsent-- }
  :: atomic {
       place.unsent > 0 && !can_send && over && !(planted(WAIT_MISSES_STOP) && called == NEVER);
       goto leave
     }
  :: atomic {
       place.sending && place.unsent == 0;
       d_step {
         place.sending = false;
         result = GARBAGE;
         place.ended = place.ends;
         place.taken = place.taken + (place.ends -> 0 : step);
         released[own_released] = place.taken;
         tally[me] = place.taken;
         tally_ended[me] = place.ended
       }
       // A team that has worked leaves if its last wait happened to see the call.
       if
       :: over -> goto leave
       :: true
       fi
     }
  // `await_record`, `work` and `send`. Room comes first and is never taken back.
  :: d_step {
       !place.sending && !place.ended && can_start && can_take && looks;
       result = data_at(inlet, place.taken);
       place.ends = result == END;
       runs_once = place.ends || result == next_to_run[me];
       assert(runs_once);
       next_to_run[me] = next_to_run[me] + step;
       place.sending = true;
       if
       :: place.ends && planted(END_NOT_PASSED_ON)
       :: else ->
          if
          :: has_queue -> place.unsent = words_of(result)
          :: else -> send_word()
          fi
       fi;
       if
       :: planted(COUNTED_BEFORE_SENT) && !place.ends -> tally[me] = place.taken + step
       :: else
       fi
     }
  :: atomic { !place.sending && gives_up(!place.ended && can_start && can_take) -> goto leave }
  od;
leave:
  atomic {
    // Shared memory, where `result` lies, ends with the launch.
    spill[me] = (planted(RESULT_NOT_SAVED) -> GARBAGE : result);
    result = GARBAGE;
    if
    :: planted(SENDING_NOT_SAVED) -> place.sending = false; place.unsent = 0
    :: else
    fi;
    move(saved[me], place);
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
  byte words;  // of the result in hand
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
  // The last look, after which `take` says that the stream has ended.
  :: d_step { halted && (sink_ended || !sink_can_read) ->
       counts_are_true = pushed == answered + lost;
       assert(counts_are_true)
     }
     break
  :: may_idle
  od
}

inline obey() {
  stop_ordered;
  called = (planted(STOP_NOT_PASSED_ON) -> called : NEVER)
}

active proctype Steward() {
launch:
  atomic {
    d_step { queued > 0 ->
      queued--; launched = true; unbegun = true; is_late = stop_ordered;
      running[0] = true; running[1] = true
    }
  }
  if
  :: atomic { obey(); goto wait_for_blocks }
  :: !stop_ordered
  fi;
  if
  :: d_step { arrived == 2 -> admitted = true; unbegun = false }
  :: atomic { obey(); goto wait_for_blocks }
  fi;
  do
  :: atomic { called == NOT_CALLED -> called = THIS_LEASE }
  :: called == NOT_CALLED && !stop_ordered  // the term is not over, and may be endless
  :: atomic { obey(); break }
  :: departed == 2 -> break
  od;
wait_for_blocks:
  atomic {
    !running[0] && !running[1];
    d_step {
      launched = false; admitted = false; is_late = false; arrived = 0; departed = 0;
      called = (called == NEVER -> NEVER : NOT_CALLED)
    }
    goto launch
  }
}

#define wants_launch (queued + unbegun < SUCCESSORS && !(planted(NO_SUCCESSOR) && pushed > 0))

active proctype Runner() {
  atomic {
    if :: replicas = false :: replicas = true fi;
    // The second replica starts at the second record.
    saved[1].taken = replicas; tally[1] = replicas; next_to_run[1] = replicas
  }
  do
  :: d_step { wants_launch -> queued++ }
  :: !wants_launch  // nothing obliges anyone to stop
  :: d_step {
       // If the host finds the run drained, it stops before its deadline, and must lose nothing.
       drained_is_true = !drained || lost == 0;
       assert(drained_is_true);
       stop_ordered = true
     }
     break
  od;
  atomic { queued == 0 && !launched -> halted = true }
}

// Without a stop every record is answered and the end marker follows. After one every block leaves.
ltl finishes { [] <> (halted || (sink_ended && !stop_ordered)) }
