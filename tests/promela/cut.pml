// A rewiring: one thread pushes and closes, while another moves the run to a new plan. Each plan
// has one role, whose stage counts the records and is kept.
//
//   here      stands for                                      in
//   Writer    SourceEndpoint::push, lock_if_open and close    source_endpoint.cpp
//   Rewirer   HandOver::cut, step and try_to_begin            hand_over.cpp
//   Monitor   the thread that calls `send_end_marker` again   monitor_thread.cpp
//   Role      everything that lease.pml and markers.pml model
//   Sink      SinkEndpoint::next and leave_ring               sink_endpoint.cpp
//
// A ring has one slot, so it is often full, and all words are sequentially consistent. The cut may
// lie one record ahead, as it does for a source that lags behind its partner in a join.
//
// Checked: each record passes through the plan that its number names; the results come once and in
// order; the state goes on; and, under weak fairness, the sink ends after the last result.

#include "planted.pml"

#define CUT_WITHOUT_LOCK 1
#define WRITER_IGNORES_CUT 2
#define BEGINS_BEFORE_OLD_ENDS 3
#define STATE_NOT_COPIED 4
#define SINK_APPENDED_AFTER_CUT 5
#define SINK_LEAVES_WHEN_EMPTY 6
#define MARKER_NOT_SENT_AGAIN 7
#define CLOSE_IGNORES_CUT 8

#define RECORDS 3
#define NONE 255
// A slot holds 0, a record's number plus one, or this.
#define MARKER 15

mtype = { unopened, open, closed_ring, ended_ring }
mtype ring[2] = unopened;
byte into[2];  // by plan
byte out_of[2];
bool has_begun[2];
bool has_ended[2];
byte count[2];  // the stage's state

bool is_locked;
bool closed;
bit plan;  // that the source writes
byte number;
byte cut_at = NONE;
byte first_new = NONE;  // what `rewire` returns
bool is_appended;
bool sink_is_over;
byte taken;

hidden byte plan_is_right;
hidden byte state_goes_on;
hidden byte result_is_next;
hidden byte all_come_before_end;

#define is_cut_due (cut_at != NONE && number >= cut_at)

inline send_end_marker(p) {
  if
  :: ring[p] == closed_ring && into[p] == 0 -> into[p] = MARKER; ring[p] = ended_ring
  :: else
  fi
}

inline close_ring() {
  if
  :: ring[plan] == open -> ring[plan] = closed_ring; send_end_marker(plan)
  :: else
  fi
}

inline make_cut() { d_step { cut_at = NONE; close_ring(); plan = 1; ring[1] = open } }

inline catch_up() {
  if
  :: atomic { !is_locked -> is_locked = true; is_ending = closed }
     if
     :: is_cut_due || (cut_at != NONE && is_ending && !planted(CLOSE_IGNORES_CUT)) -> make_cut()
     :: else
     fi;
     d_step {
       if
       :: is_ending -> close_ring()
       :: else
       fi;
       is_locked = false;
       is_ending = false
     }
  :: is_locked
  fi
}

active proctype Writer() {
  bool is_ending;
  atomic { ring[0] = open; has_begun[0] = true }
  do
  :: atomic { number < RECORDS && !is_locked && (into[plan] == 0 || is_cut_due) -> is_locked = true }
     if
     :: is_cut_due && !planted(WRITER_IGNORES_CUT) -> make_cut()
     :: else
     fi;
     if
     :: d_step { into[plan] == 0 -> number++; into[plan] = number }
     :: else
     fi;
     is_locked = false
  :: break
  od;
  closed = true;
  catch_up()
}

// It takes the lock only when there is something to do, since weak fairness would let it starve
// the others.
#define has_work (is_cut_due || (closed && (cut_at != NONE || ring[plan] == open)))

active proctype Monitor() {
  bool is_ending;
  do
  :: !is_locked && has_work -> catch_up()
  :: d_step { ring[0] == closed_ring && into[0] == 0 && !planted(MARKER_NOT_SENT_AGAIN) -> send_end_marker(0) }
  :: d_step { ring[1] == closed_ring && into[1] == 0 -> send_end_marker(1) }
  od
}

inline append() {
  atomic {
    is_appended = !sink_is_over;
    if
    :: sink_is_over && !planted(SINK_APPENDED_AFTER_CUT) -> goto done
    :: else
    fi
  }
}

active proctype Rewirer() {
  byte at;
  has_begun[0];
  if
  :: !planted(SINK_APPENDED_AFTER_CUT) -> append()
  :: else
  fi;
  atomic {
    !is_locked || planted(CUT_WITHOUT_LOCK);
    is_locked = is_locked || !planted(CUT_WITHOUT_LOCK);
    if :: at = number :: at = number + 1 fi
  }
  d_step { cut_at = at; first_new = at; at = 0; is_locked = is_locked && planted(CUT_WITHOUT_LOCK) }
  if
  :: planted(SINK_APPENDED_AFTER_CUT) -> append()
  :: else
  fi;
  has_ended[0] || planted(BEGINS_BEFORE_OLD_ENDS);
  count[1] = (planted(STATE_NOT_COPIED) -> 0 : count[0]);
  has_begun[1] = true;
done:
}

#define me (_pid - 3)

active [2] proctype Role() {
  do
  :: d_step { has_begun[me] && into[me] != 0 && out_of[me] == 0 ->
       if
       :: into[me] == MARKER -> has_ended[me] = true
       :: else ->
          plan_is_right = me == (into[me] > first_new);
          assert(plan_is_right);
          count[me]++;
          state_goes_on = count[me] == into[me];
          assert(state_goes_on)
       fi;
       out_of[me] = into[me];
       into[me] = 0
     }
  od
}

active proctype Sink() {
  bit reading;
  do
  :: d_step { out_of[reading] != 0 && out_of[reading] != MARKER ->
       taken++;
       result_is_next = out_of[reading] == taken;
       assert(result_is_next);
       out_of[reading] = 0
     }
  :: d_step { reading == 0 && is_appended && (out_of[0] == MARKER || (planted(SINK_LEAVES_WHEN_EMPTY) && out_of[0] == 0)) ->
       reading = 1
     }
  :: d_step { out_of[reading] == MARKER && (reading == 1 || !is_appended) ->
       all_come_before_end = closed && taken == number;
       assert(all_come_before_end);
       sink_is_over = true
     }
     break
  od
}

// Assertions are checked only while a claim is undecided, and `[]` keeps it so.
ltl finishes { [] <> sink_is_over }
