// A run of three leases that starts with clusters, on a GPU where other work may take their room at
// any moment and for good. The host may find a launch stuck at any moment after the one before has
// ended, and the stop comes at any moment or never.
//
//   here                stands for                                     in
//   Block               serve_grid, then a block of an exchange        kernel_entry.hpp
//   Supervisor          a CUDA stream, then SupervisorBlock            supervisor_block.hpp
//   Launcher            LaunchChain::serve and move_to                 launch_chain.cpp
//                       PlanKernel::serve and watch                    plan_kernel.cpp
//   cancel_clusters     ClusterLaunches::cancel, and the host's store  cluster_launches.cpp
//   Signals             GridSignals, one for each kind of launch       lease.hpp
//   placed, cancelled   HostCommands, as is `begun`                    lease.hpp
//   ended               the events that follow a stream's launches     cluster_launches.hpp
//
// A launch has two blocks, which wait for each other as those of an exchange do. With clusters
// they and the supervisor are placed one by one, in any order. A cooperative launch always finds
// room. All words are sequentially consistent, and a missing fence is planted as the two accesses
// in the other order. A cluster's own barriers and stores are in exchange.pml.
//
// Checked: all blocks of a launch are admitted or none; two launches never run roles at once;
// leases run once each and in order; and when nothing can move any more, the host has returned
// from `cancel`, no block waits, and every lease has run unless there was a stop.

#include "planted.pml"

#define NO_SECOND_LOOK 1
#define ADMISSION_NOT_FENCED 2
#define ADMITS_BEFORE_ALL_ARRIVE 3
#define SUPERVISOR_LOADS_FIRST 4
#define HOST_LOADS_FIRST 5
#define HOST_DOES_NOT_WAIT 6
#define HOST_WAITS_FOR_ALL 7
#define WAITS_NOT_ENDED 8
#define SIGNALS_SHARED 9
#define NUMBERS_NOT_TAKEN_BACK 10
#define COUNTS_NOT_CLEARED 11

#define LEASES 3
#define SUCCESSORS 2
#define BLOCKS 2
#define NEVER 255

// The streams.
#define COOPERATIVE 0
#define CLUSTERS 1

typedef Signals {
  byte expired;
  byte arrived;
  byte admitted;
  byte departed
}

Signals all_signals[2];
#define signals_of(stream) all_signals[(planted(SIGNALS_SHARED) -> 0 : stream)]
#define signals signals_of(stream)

bool stop_commanded;
byte begun;
byte placed;
bool cancelled;

bool has_room = true;
byte queued[2];  // the number of each stream's last launch
byte ended[2];
byte unplaced[2];  // a bit for each block of the stream's current launch
byte resident[2];
#define number (ended[stream] + 1)
#define can_place (stream == COOPERATIVE || has_room)

// No part of the protocol: only the checks read them.
byte entered[2];
byte turned_away[2];
byte in_role[2];
byte last_run;
bool is_cancelling;

hidden byte all_or_none;
hidden byte launches_take_turns;
hidden byte cancel_returns;
hidden byte no_block_waits;
hidden byte run_goes_on;

inline count_block(count) {
  count++;
  all_or_none = entered[stream] == 0 || turned_away[stream] == 0;
  assert(all_or_none)
}

inline enter() {
  launches_take_turns = in_role[1 - stream] == 0 && number == last_run + (entered[stream] == 0);
  assert(launches_take_turns);
  count_block(entered[stream]);
  last_run = number;
  in_role[stream]++
}

#define is_admitted (signals.admitted == number)

proctype Block(bit stream; byte own_bit) {
  do
  :: d_step { (unplaced[stream] & own_bit) != 0 && can_place ->
       unplaced[stream] = unplaced[stream] & ~own_bit;
       resident[stream]++;
       signals.arrived++
     }
     if
     :: d_step { is_admitted && !(signals.expired == NEVER && planted(NO_SECOND_LOOK)) -> enter() }
        d_step { entered[stream] == BLOCKS && signals.expired >= number ->
          in_role[stream]--; signals.departed++; resident[stream]--
        }
     :: d_step { signals.expired == NEVER && (!is_admitted || planted(NO_SECOND_LOOK)) ->
          count_block(turned_away[stream]); signals.departed++; resident[stream]--
        }
     fi
  od
}

#define sees_stop stop_commanded -> signals.expired = NEVER

proctype Supervisor(bit stream) {
  bool is_cancelled;
launch:
  atomic { queued[stream] > ended[stream] -> unplaced[stream] = (1 << BLOCKS) - 1 }
  can_place;
  // Only its first look at the commands is sure to come before the blocks have arrived.
  if
  :: atomic { sees_stop; goto wait_for_blocks }
  :: !stop_commanded
  fi;
  if
  :: atomic { sees_stop; goto wait_for_blocks }
  :: signals.arrived >= BLOCKS || planted(ADMITS_BEFORE_ALL_ARRIVE)
  fi;
  if
  :: stream == COOPERATIVE
  :: stream == CLUSTERS && planted(SUPERVISOR_LOADS_FIRST) ->
     is_cancelled = cancelled; placed = number
  :: else -> placed = number; is_cancelled = cancelled
  fi;
  if
  :: atomic { is_cancelled -> is_cancelled = false; signals.expired = NEVER; goto wait_for_blocks }
  :: atomic { !is_cancelled && planted(ADMISSION_NOT_FENCED) && sees_stop }
  :: !is_cancelled
  fi;
  signals.admitted = number;
  begun = number;
  if
  :: atomic { sees_stop }
  :: atomic { !stop_commanded -> signals.expired = number }
  fi;
wait_for_blocks:
  do
  :: d_step { signals.expired != NEVER && sees_stop }
  :: signals.departed >= BLOCKS -> break
  od;
  if
  :: planted(COUNTS_NOT_CLEARED)
  :: else -> d_step { signals.arrived = 0; signals.departed = 0 }
  fi;
  atomic { unplaced[stream] == 0 && resident[stream] == 0 ->
    ended[stream]++; entered[stream] = 0; turned_away[stream] = 0
  }
  goto launch
}

inline cancel_clusters() {
  is_cancelling = true;
  if
  :: planted(HOST_LOADS_FIRST) -> awaited = placed; cancelled = true
  :: else -> cancelled = true; awaited = (planted(HOST_WAITS_FOR_ALL) -> launched : placed)
  fi;
  d_step { ended[CLUSTERS] >= awaited || planted(HOST_DOES_NOT_WAIT) -> awaited = 0 }
  d_step {
    if
    :: planted(WAITS_NOT_ENDED) || planted(HOST_DOES_NOT_WAIT)
    :: else -> signals_of(CLUSTERS).expired = NEVER
    fi;
    is_cancelling = false
  }
}

#define wants_launch (launched < begun + SUCCESSORS && launched < LEASES)

proctype Launcher() {
  bit stream = CLUSTERS;
  byte launched;
  byte awaited;
  do
  :: d_step { !stop_commanded && wants_launch -> launched++; queued[stream] = launched }
  :: stream == CLUSTERS && ended[CLUSTERS] >= begun && launched > begun ->
     cancel_clusters();
     d_step {
       stream = COOPERATIVE;
       launched = (planted(NUMBERS_NOT_TAKEN_BACK) -> launched : begun);
       queued[stream] = launched;
       ended[stream] = launched
     }
  :: stop_commanded -> break
  od;
  if
  :: stream == CLUSTERS -> cancel_clusters()
  :: else
  fi
}

init {
  atomic {
    run Launcher();
    run Supervisor(COOPERATIVE); run Block(COOPERATIVE, 1); run Block(COOPERATIVE, 2);
    run Supervisor(CLUSTERS); run Block(CLUSTERS, 1); run Block(CLUSTERS, 2)
  }
  do
  :: d_step { has_room -> has_room = false }
  :: d_step { !stop_commanded -> stop_commanded = true }
  :: break
  od;
  // Every run of this model ends, so what must happen at last has happened by now.
  // A cancelled launch may stay without room, so the loop keeps Spin from calling that a deadlock.
  do
  :: atomic { timeout ->
       cancel_returns = !is_cancelling;
       assert(cancel_returns);
       run_goes_on = stop_commanded || last_run == LEASES;
       assert(run_goes_on);
       no_block_waits = resident[COOPERATIVE] == 0 && resident[CLUSTERS] == 0;
       assert(no_block_waits)
     }
  od
}
