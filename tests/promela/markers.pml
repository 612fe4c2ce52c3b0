// The end of a stream of up to two records, through two roles in a row. The first has two stages
// that give a last result, and the second has one or none. The stream ends plainly, with a failure
// or with a cut, at which all stages go on or none. Leases end at any moment, and the host keeps
// asking whether the run has drained.
//
//   here        stands for                                    in
//   Source      RecordWriter::publish and publish_end         record_writer.cpp
//   Team        RoleLoop::next_job, send and finish_job       role_loop.hpp
//   is_due      RoleLoop::begin_last_result                   role_loop.hpp
//   Progress    TeamProgress                                  role_layout.hpp
//   Counters    TeamCounters, with a store for each word      role_layout.hpp
//   Sink        a user's reader, which `drained` ignores      sink_endpoint.cpp
//   Monitor     RecordAccounting's constructor and `drained`  record_accounting.cpp
//
// A ring has one slot, so it is often full. The second role writes to a queue, so a lease may end
// while its result is unsent. A message lands at once, which ring.pml justifies, and a team's
// stores to its counters land in order. The launches and the stop are in lease.pml.
//
// Checked: after a record, a plain end or a cut that removes the stages brings each last result
// once, in order, with the next sequence number and before the end; no other end brings any; once
// `drained` holds, every result can be taken; and, under weak fairness, the end arrives and the run
// drains.

#include "planted.pml"

#define LAST_RESULTS_NOT_SAVED 1
#define BEGUN_BEFORE_ROOM 2
#define MARKER_RELEASED 3
#define ONLY_FIRST_STAGE_CALLED 4
#define SEQUENCE_OF_MARKER 5
#define FAILURE_IS_PLAIN 6
#define CUT_IS_PLAIN 7
#define EMPTY_STREAM_GIVES 8
#define DRAINED_IGNORES_FLUSH 9
#define DRAINED_IGNORES_END 10
#define FLUSHED_BEFORE_SENT 11
#define FLUSHED_BEFORE_COUNTED 12
#define COUNT_READ_FIRST 13
#define CUT_IS_FAILURE 14

#define RECORDS 2

// A message is a sequence number over one of these. The last results are 1 to 3, by their stage.
#define RECORD 4
#define END 5
#define FAILURE 6
#define CUT 7
#define message(sequence, kind) ((sequence) << 3 | (kind))
#define kind_of(message) ((message) & 7)
#define sequence_of(message) ((message) >> 3)

#define me (_pid - 1)
#define has_queue (me == 1)
#define givers_of(team) (team == 0 -> 2 : second_gives)

typedef Progress {
  byte produced;
  byte next_sequence;
  byte last_results;
  byte unsent;  // the queue's pending message
  bool sending;
  bool repeats;
  bool ends;
  bool ended
}

typedef Counters {
  byte produced;
  bool ended;  // a bit of the same word
  bool is_flushed
}

bit second_gives;
bit goes_on;
byte slot[3];  // team t reads ring t, and writes the next
bool expired[2];
Counters counters[2];

byte pushed;
byte ending;  // once the source is closed
byte taken;
bool sink_ended;
bool found_drained;

#define must_give (ending == END || (ending == CUT && !goes_on))
#define results_due (pushed + (must_give && pushed > 0 -> 2 + second_gives : 0))

hidden byte last_result_is_due;
hidden byte result_is_next;
hidden byte sequence_is_next;
hidden byte all_come_before_end;
hidden byte drained_is_true;

active proctype Source() {
  if :: second_gives = 0 :: second_gives = 1 fi;
  do
  :: d_step { pushed < RECORDS && slot[0] == 0 -> slot[0] = message(pushed, RECORD); pushed++ }
  :: atomic { if :: ending = END :: ending = FAILURE :: ending = CUT :: ending = CUT; goes_on = 1 fi; break }
  od;
  atomic { slot[0] == 0 -> slot[0] = message(pushed, ending) }
}

#define input kind_of(slot[me])
#define is_plain_end (input == END || (input == FAILURE && planted(FAILURE_IS_PLAIN)) || \
                      (input == CUT && (goes_on -> planted(CUT_IS_PLAIN) : !planted(CUT_IS_FAILURE))))
#define last_stage (planted(ONLY_FIRST_STAGE_CALLED) -> givers_of(me) > 0 : givers_of(me))
#define is_due (is_plain_end && team.last_results < last_stage && \
                (team.next_sequence != 0 || planted(EMPTY_STREAM_GIVES)))
#define has_room (has_queue || slot[me + 1] == 0)
#define can_work (!team.sending && !team.ended && has_room && slot[me] != 0)
#define can_go_on (can_work || (team.sending && (team.unsent == 0 || slot[me + 1] == 0)))
#define has_given_all (givers_of(me) > 0 && team.last_results == givers_of(me))

inline store_produced() {
  counters[me].produced = team.produced;
  counters[me].ended = team.ended
}

inline store_flushed() { counters[me].is_flushed = counters[me].is_flushed || has_given_all }

// Nothing but `team` and the rings' positions outlives a lease.
inline hand_over() {
  expired[me] = false;
  if
  :: planted(LAST_RESULTS_NOT_SAVED) -> team.last_results = 0
  :: planted(BEGUN_BEFORE_ROOM) && !team.sending && !has_room && is_due -> team.last_results++
  :: else
  fi
}

active [2] proctype Team() {
  Progress team;
  do
  :: d_step { can_work ->
       team.repeats = is_due;
       if
       :: team.repeats ->
          team.last_results++;
          team.unsent =
            message((planted(SEQUENCE_OF_MARKER) -> sequence_of(slot[me]) : team.next_sequence),
                    2 * me + team.last_results)
       :: else -> team.unsent = slot[me]
       fi;
       team.ends = kind_of(team.unsent) >= END;
       team.next_sequence = sequence_of(team.unsent) + 1;
       team.sending = true;
       if
       :: has_queue
       :: else -> slot[me + 1] = team.unsent; team.unsent = 0
       fi;
       if
       :: planted(FLUSHED_BEFORE_SENT) && has_queue -> store_flushed()
       :: else
       fi
     }
  :: d_step { team.unsent != 0 && slot[me + 1] == 0 -> slot[me + 1] = team.unsent; team.unsent = 0 }
  :: d_step { team.sending && team.unsent == 0 ->
       team.sending = false;
       team.ended = team.ends;
       team.produced = team.produced + !team.ends;
       if
       :: planted(FLUSHED_BEFORE_COUNTED) -> store_flushed()
       :: else -> store_produced()
       fi
     }
     atomic {
       d_step {
         store_produced();
         store_flushed();
         if
         :: team.ends || (team.repeats && !planted(MARKER_RELEASED))
         :: else -> slot[me] = 0
         fi;
         team.repeats = false
       }
       // A team that has worked leaves if its last wait happened to see the lease expire.
       if
       :: expired[me] -> hand_over()
       :: true
       fi
     }
  :: d_step { expired[me] && !can_go_on -> hand_over() }
  od
}

active proctype Supervisor() {
  do
  :: expired[0] = true
  :: expired[1] = true
  od
}

active proctype Sink() {
  do
  :: d_step { slot[2] != 0 && kind_of(slot[2]) < END ->
       last_result_is_due = kind_of(slot[2]) == RECORD || results_due > pushed;
       assert(last_result_is_due);
       result_is_next = kind_of(slot[2]) == (taken < pushed -> RECORD : taken - pushed + 1);
       assert(result_is_next);
       sequence_is_next = sequence_of(slot[2]) == taken;
       assert(sequence_is_next);
       taken++;
       slot[2] = 0
     }
  :: d_step { kind_of(slot[2]) >= END ->
       all_come_before_end = taken == results_due && kind_of(slot[2]) == ending;
       assert(all_come_before_end);
       sink_ended = true
     }
     break
  od
}

#define can_be_taken (taken + (slot[2] != 0 && kind_of(slot[2]) < END))
#define seems_flushed(t) \
  (counters[t].is_flushed || givers_of(t) == 0 || planted(DRAINED_IGNORES_FLUSH))

// A reading that finds the run not drained changes nothing, so it ends at the first word that says
// so. A role that is not `uneven` is taken to have consumed as many records as it has produced.
inline read_role(t) {
  ended = counters[t].ended;
  if
  :: planted(COUNT_READ_FIRST) -> produced = counters[t].produced
  :: else
  fi;
  if
  :: (ended && !planted(DRAINED_IGNORES_END)) || seems_flushed(t)
  :: else -> goto not_drained
  fi;
  atomic {
    produced = (planted(COUNT_READ_FIRST) -> produced : counters[t].produced);
    if
    :: ended || produced >= sent -> sent = produced; produced = 0; ended = false
    :: else -> goto not_drained
    fi
  }
}

active proctype Monitor() {
  byte sent;  // by the role before
  byte produced;
  bool ended;
not_drained:
  atomic { ending != 0 -> sent = pushed; produced = 0; ended = false }
  read_role(0);
  read_role(1);
  d_step {
    drained_is_true = can_be_taken >= results_due;
    assert(drained_is_true);
    sent = 0;
    found_drained = true
  }
}

// Assertions are checked only while a claim is undecided, and `[]` keeps it so.
ltl finishes { [] <> (sink_ended && found_drained) }
