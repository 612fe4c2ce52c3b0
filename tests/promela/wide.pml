// A wide team of three units with an endless stream, under leases that end at any moment or never,
// and a stop at any moment or never. Each unit begins its next lease by itself, as a CPU's threads
// do. The end of a launch on a GPU only adds order to that.
//
//   here           stands for                                     in
//   Unit           Crew::serve, Role::serve and Role::share       cpu/executor.cpp, role.hpp
//   meet           WideTeam::sync and meet, Lease::outwait        wide_team.hpp, lease.hpp
//   Host           the source, the steward and the stop           grid.hpp
//   barrier        Wiring::barriers, with 3 bits in place of 64   wiring.hpp
//   shared_job     Wiring::jobs                                   wiring.hpp
//   parts          how often each unit has worked on the record   call.hpp
//   over, stopped  Control::called, as the first unit sees it     lease.hpp
//
// What a unit writes is stale for the others until it has released and they have then acquired. The
// rings are one bit, for a record that waits. A stage has no barrier of its own.
//
// Checked: all units take the same job; the first sends one fresh part from each; and, under weak
// fairness, the claim at the end of this file.

#include "planted.pml"

#define BARRIER_MISSES_STOP 1
#define LEASE_ENDS_BARRIER 2
#define NO_ACQUIRE 3
#define NO_RELEASE 4
#define NO_BARRIER_AFTER_DISMISSAL 5

#define UNITS 3
#define TOP 4

#define me _pid
#define leads (me == 0)

mtype = { work, leave }

byte barrier;
mtype shared_job;
byte parts[UNITS];
bool waiting;
bool over;
bool stopped;
byte left;

// A bit for each unit that has written. The first unit reads the others' parts, and they its job.
byte unreleased;
byte unacquired[UNITS];

inline note_write() {
  unreleased = unreleased | 1 << me;
  if
  :: leads -> unacquired[1] = 1; unacquired[2] = 1
  :: else -> unacquired[0] = unacquired[0] | 1 << me
  fi
}

inline meet() {
  d_step {
    unreleased = (planted(NO_RELEASE) -> unreleased : unreleased & ~(1 << me));
    before = barrier & TOP;
    barrier = (barrier + (leads -> TOP - (UNITS - 1) : 1)) % (2 * TOP)
  }
  if
  :: d_step { (barrier & TOP) != before ->
       before = 0;
       unacquired[me] = (planted(NO_ACQUIRE) -> unacquired[me] : unacquired[me] & unreleased)
     }
  :: atomic { stopped && !planted(BARRIER_MISSES_STOP) -> goto gone }
  :: atomic { over && planted(LEASE_ENDS_BARRIER) -> goto gone }
  fi
}

hidden byte job_is_fresh;
hidden byte parts_are_fresh;

active [UNITS] proctype Unit() {
  byte before;
  mtype job;
  bool worked;
lease:
  if
  :: atomic { stopped -> goto gone }
  :: d_step { !stopped -> over = over && !leads }
  fi;
next_job:
  if
  :: !leads
  // The first unit takes a short record alone.
  :: atomic { leads && waiting -> waiting = false; worked = true; goto next_job }
  :: d_step { leads && waiting -> shared_job = work; note_write() }
  :: d_step { leads && (over || stopped) && (!waiting || worked) ->
       shared_job = leave;
       note_write();
       worked = false
     }
  fi;
  meet();
  atomic {
    d_step {
      job_is_fresh = unacquired[me] == 0 || leads;
      assert(job_is_fresh);
      job = shared_job;
      if
      :: job == work && !leads -> parts[me]++; note_write()
      :: else
      fi
    }
    if
    :: job == leave && planted(NO_BARRIER_AFTER_DISMISSAL) -> job = 0; goto lease
    :: else
    fi
  }
  meet();
  atomic {
    if
    :: job == leave -> job = 0; goto lease
    :: job == work && leads ->
       parts_are_fresh = unacquired[me] == 0 && parts[1] == 1 && parts[2] == 1;
       assert(parts_are_fresh);
       parts[1] = 0;
       parts[2] = 0;
       waiting = false;
       worked = true
    :: else
    fi;
    job = 0;
    goto next_job
  }
gone:
  atomic { job = 0; before = 0; worked = false; left++ }
}

active proctype Host() {
  do
  :: d_step { !stopped && !waiting -> waiting = true }
  :: d_step { !stopped && !over -> over = true }
  :: d_step { !stopped -> stopped = true; over = false }
  :: left < UNITS  // nothing obliges it to do any of these
  od
}

// Without a stop every record is answered. After one every unit leaves.
ltl finishes { [] <> ((!stopped && !waiting) || left == UNITS) }
