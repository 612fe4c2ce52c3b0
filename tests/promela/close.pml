// The end of a source: one thread pushes while another stops the run and waits for it to drain.
//
//   here       stands for                                    in
//   Writer     SourceEndpoint::push, lock_if_open and send   source_endpoint.cpp
//   Stopper    Runner::shut_down, SourceEndpoint::close      runner.cpp, source_endpoint.cpp
//   Monitor    the thread that tries both steps again        monitor_thread.cpp
//   Pipeline   everything that lease.pml models
//   is_locked  SourceEndpoint::is_locked_                    source_endpoint.hpp
//   ring       SourceRing::state_                            source_ring.hpp
//   drained    RecordAccounting::drained                     record_accounting.cpp
//
// The ring is its two counts, and all words are sequentially consistent. The stop has no deadline.
//
// Checked: one thread at a time uses the ring; nothing follows the end marker; every record that
// `push` accepted is answered; and, under weak fairness, the stop returns.

#include "planted.pml"

#define CLOSE_IGNORES_LOCK 1
#define STOP_DOES_NOT_DRAIN 2
#define DRAIN_IGNORES_RING 3
#define CLOSE_NOT_ASKED_AGAIN 4

#define DEPTH 2
#define RECORDS 3

mtype = { open, closed_ring, ending, ended_ring }
mtype ring = open;
bool is_locked;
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
#define drained (closed && (ring != open || planted(DRAIN_IGNORES_RING)) && (ended || answered >= produced))

inline take_ring() {
  ring_users++;
  ring_is_own = ring_users == 1;
  assert(ring_is_own)
}

inline publish() {
  end_is_last = !has_end;
  assert(end_is_last)
}

inline catch_up() {
  if
  :: atomic { closed && ring == open && (!is_locked || planted(CLOSE_IGNORES_LOCK)) -> is_locked = true }
     if
     :: atomic { ring == open -> ring = closed_ring }
     :: else
     fi;
     is_locked = false
  :: else
  fi;
  if
  :: atomic { ring == closed_ring -> ring = ending; take_ring() }
     if
     :: atomic { has_room -> publish(); has_end = true }
        atomic { ring_users--; ring = ended_ring }
     :: atomic { !has_room -> ring_users--; ring = closed_ring }
     fi
  :: else
  fi
}

active proctype Writer() {
  do
  :: atomic { !closed && position < RECORDS -> in_push = true }
     atomic { !is_locked -> is_locked = true }
     if
     :: closed && !planted(CLOSE_NOT_ASKED_AGAIN)
     :: else ->
        atomic { take_ring() }
        if
        :: atomic { has_room -> publish(); position++ }
           produced = position
        :: !has_room
        fi;
        ring_users--
     fi;
     is_locked = false;
     in_push = false
  :: closed -> break
  od
}

active proctype Monitor() {
  do
  :: !halted -> catch_up()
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
  catch_up();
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
