// A multi-block team of three units with an endless stream, under leases that end at any moment or
// never, and a stop at any moment or never. Each unit begins its next lease by itself, as a CPU's
// threads do. The end of a launch on a GPU only adds order to that.
//
//   here              stands for                                        in
//   Unit              RoleLoop::serve and broadcast_job                 role_loop.hpp
//   arrive_and_wait   MultiBlockTeam::sync and arrive_and_wait          multi_block_team.hpp
//   Host              the source, the supervisor block and the stop     supervisor_block.hpp
//   barrier           RoleLayout::barriers, with 3 bits in place of 64  role_layout.hpp
//   shared_job        RoleLayout::jobs                                  role_layout.hpp
//   parts             how often each unit has worked on the record      stage_call.hpp
//   expired, stopped  GridSignals::expired, as the first unit sees it   lease.hpp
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
#define NO_BARRIER_AFTER_LEAVE_JOB 5

#define UNITS 3
#define TOP 4

#define me _pid
#define is_leader (me == 0)

mtype = { work, leave }

byte barrier;
mtype shared_job;
byte parts[UNITS];
bool waiting;
bool expired;
bool stopped;
byte left;

// A bit for each unit that has written. The first unit reads the others' parts, and they its job.
byte unreleased;
byte unacquired[UNITS];

inline note_write() {
  unreleased = unreleased | 1 << me;
  if
  :: is_leader -> unacquired[1] = 1; unacquired[2] = 1
  :: else -> unacquired[0] = unacquired[0] | 1 << me
  fi
}

inline arrive_and_wait() {
  d_step {
    unreleased = (planted(NO_RELEASE) -> unreleased : unreleased & ~(1 << me));
    before = barrier & TOP;
    barrier = (barrier + (is_leader -> TOP - (UNITS - 1) : 1)) % (2 * TOP)
  }
  if
  :: d_step { (barrier & TOP) != before ->
       before = 0;
       unacquired[me] = (planted(NO_ACQUIRE) -> unacquired[me] : unacquired[me] & unreleased)
     }
  :: atomic { stopped && !planted(BARRIER_MISSES_STOP) -> goto gone }
  :: atomic { expired && planted(LEASE_ENDS_BARRIER) -> goto gone }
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
  :: d_step { !stopped -> expired = expired && !is_leader }
  fi;
next_job:
  if
  :: !is_leader
  // The first unit takes a short record alone.
  :: atomic { is_leader && waiting -> waiting = false; worked = true; goto next_job }
  :: d_step { is_leader && waiting -> shared_job = work; note_write() }
  :: d_step { is_leader && (expired || stopped) && (!waiting || worked) ->
       shared_job = leave;
       note_write();
       worked = false
     }
  fi;
  arrive_and_wait();
  atomic {
    d_step {
      job_is_fresh = unacquired[me] == 0 || is_leader;
      assert(job_is_fresh);
      job = shared_job;
      if
      :: job == work && !is_leader -> parts[me]++; note_write()
      :: else
      fi
    }
    if
    :: job == leave && planted(NO_BARRIER_AFTER_LEAVE_JOB) -> job = 0; goto lease
    :: else
    fi
  }
  arrive_and_wait();
  atomic {
    if
    :: job == leave -> job = 0; goto lease
    :: job == work && is_leader ->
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
  :: d_step { !stopped && !expired -> expired = true }
  :: d_step { !stopped -> stopped = true; expired = false }
  :: left < UNITS  // nothing obliges it to do any of these
  od
}

// Without a stop every record is answered. After one every unit leaves.
ltl finishes { [] <> ((!stopped && !waiting) || left == UNITS) }
