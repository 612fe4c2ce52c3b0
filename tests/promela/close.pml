// The end of a source: one thread pushes while another stops the run and waits for it to drain.
//
//   here       stands for                                in
//   Writer     SourceEndpoint::push, lock_ring and send  source_endpoint.cpp
//   Stopper    Runner::shut_down, SourceEndpoint::close  runner.cpp, source_endpoint.cpp
//   Monitor    the thread that tries `seal` again        monitor_thread.cpp
//   Pipeline   everything that lease.pml models
//   ring_lock  SourceEndpoint::ring_lock_                source_endpoint.hpp
//   drained    RecordAccounting::drained                 record_accounting.cpp
//
// The ring is its two counts, and all words are sequentially consistent. The stop has no deadline.
//
// Checked: one thread at a time uses the ring; nothing follows the end marker; every record that
// `push` accepted is answered; and, under weak fairness, the stop returns.

#include "planted.pml"

#define SEAL_IGNORES_LOCK 1
#define STOP_DOES_NOT_DRAIN 2
#define DRAIN_IGNORES_LOCK 3
#define CLOSE_NOT_ASKED_AGAIN 4

#define DEPTH 2
#define RECORDS 3

mtype = { unlocked, held, sealed }
mtype ring_lock = unlocked;
bool closed;
byte position;
bool has_end;
byte produced;  // the source's `TeamCounters::produced`
byte answered;
bool ended;
bool halted;

// No part of the protocol: only the checks read them.
byte ring_users;
bool in_push;

hidden byte ring_is_own;
hidden byte end_is_last;
hidden byte all_are_answered;

#define has_room (position < answered + DEPTH)
#define may_seal (ring_lock == unlocked || (ring_lock == held && planted(SEAL_IGNORES_LOCK)))
#define drained (closed && (ring_lock != held || planted(DRAIN_IGNORES_LOCK)) && (ended || answered >= produced))

inline take_ring() {
  ring_lock = held;
  ring_users++;
  ring_is_own = ring_users == 1;
  assert(ring_is_own)
}

inline leave_ring(state) { atomic { ring_users--; ring_lock = state } }

inline publish() {
  end_is_last = !has_end;
  assert(end_is_last)
}

inline seal() {
  if
  :: atomic { closed && may_seal -> take_ring() }
     if
     :: atomic { has_room -> publish(); has_end = true }
        leave_ring(sealed)
     :: !has_room -> leave_ring(unlocked)
     fi
  :: else
  fi
}

active proctype Writer() {
  do
  :: atomic { !closed && position < RECORDS -> in_push = true }
     if
     :: atomic { ring_lock == unlocked -> take_ring() }
        if
        :: closed && !planted(CLOSE_NOT_ASKED_AGAIN)
        :: else ->
           if
           :: atomic { has_room -> publish(); position++ }
              produced = position
           :: !has_room
           fi
        fi;
        leave_ring(unlocked)
     :: ring_lock != unlocked
     fi;
     in_push = false
  :: closed -> break
  od
}

active proctype Monitor() {
  do
  :: !halted -> seal()
  :: halted -> break
  od
}

active proctype Pipeline() {
  do
  :: atomic { !halted && answered < position -> answered++ }
  :: atomic { !halted && answered == position && has_end -> ended = true; break }
  :: halted -> break
  od
}

active proctype Stopper() {
  closed = true;
  seal();
  drained || planted(STOP_DOES_NOT_DRAIN);
  halted = true;
  atomic {
    !in_push;
    all_are_answered = answered == position;
    assert(all_are_answered)
  }
}

// Assertions are checked only while a claim is undecided, and `[]` keeps it so.
ltl finishes { [] <> halted }
