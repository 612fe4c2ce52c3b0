// Endless broadcasts in a cluster of two blocks. Each block has a thread that sends, and one that
// only reads, as a step that is not sent does. exchange.pml has jobs, leases and stamped words.
//
//   here             stands for                      in
//   Thread           a network's phases              src/model/gpu_network.cpp
//   in_flight        Broadcast::put                  block_exchange.hpp
//   collect          BlockExchange::collect          block_exchange.hpp
//   places           the buffers of sent steps       src/model/distribute.cpp
//   missing, phase   each block's two mbarriers      cluster.hpp
//
// A value is its broadcast's number, which counts to 12.
//
// Checked: what a thread reads is of the broadcast before; no deadlock.

#include "planted.pml"

#define NO_BARRIER_AFTER_PUTS 1
#define PLACE_REUSED_AT_ONCE 2

#define NUMBERS 12
#define block (_pid / 2)
#define is_sender (_pid % 2 == 0)
#define place_of(number) ((number) % (planted(PLACE_REUSED_AT_ONCE) -> 2 : 3))
#define place(to, number, from) places[((to) * 3 + place_of(number)) * 2 + (from)]
#define barrier(to, number) ((to) * 2 + (number) % 2)

byte places[12];
byte in_flight[8];  // by barrier and sender: the number, plus 1
byte missing[4];    // modulo 256
bool is_expecting[4];
bit phase[4];
bit arrived[2];
bit passed[2];

hidden byte value_is_fresh;

inline end_phase_if_complete(b) {
  if
  :: is_expecting[b] && missing[b] == 0 -> is_expecting[b] = false; phase[b] = !phase[b]
  :: else
  fi
}

inline collect() {
  if
  :: d_step { is_sender ->
       missing[barrier(block, number)] = (missing[barrier(block, number)] + 2) % 256;
       is_expecting[barrier(block, number)] = true;
       end_phase_if_complete(barrier(block, number))
     }
  :: !is_sender
  fi;
  if
  :: planted(NO_BARRIER_AFTER_PUTS)
  :: else ->
     d_step { arrived[block] = !arrived[block]; passed[block] = (arrived[block] -> passed[block] : !passed[block]) }
     passed[block] != number % 2
  fi;
  phase[barrier(block, number)] != number / 2 % 2
}

active [4] proctype Thread() {
  byte number;
  bool has_values;
  do
  :: d_step {
       value_is_fresh = !has_values ||
         place(block, number + NUMBERS - 1, 0) == (number + NUMBERS - 1) % NUMBERS &&
         place(block, number + NUMBERS - 1, 1) == (number + NUMBERS - 1) % NUMBERS;
       assert(value_is_fresh);
       if
       :: is_sender ->
          in_flight[barrier(0, number) * 2 + block] = number + 1;
          in_flight[barrier(1, number) * 2 + block] = number + 1
       :: else
       fi
     }
     collect();
     d_step { number = (number + 1) % NUMBERS; has_values = true }
  od
}

inline land(i) {
  d_step { in_flight[i] != 0 ->
    place(i / 4, in_flight[i] - 1, i % 2) = in_flight[i] - 1;
    in_flight[i] = 0;
    missing[i / 2] = (missing[i / 2] + 255) % 256;
    end_phase_if_complete(i / 2)
  }
}

active proctype Bus() {
  do
  :: land(0) :: land(1) :: land(2) :: land(3) :: land(4) :: land(5) :: land(6) :: land(7)
  od
}
