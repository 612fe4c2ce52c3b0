// The words through which a user's blocks keep their lease, beside those of
// detail/engine/lease.hpp. Such a grid has no steward: whichever block finds that duty due does it.
//
//   word                lives in      writer                          readers
//   GridState::duty_ns     grid memory   the block that takes the duty   waiting blocks
//   GridState::gathering   grid memory   each block that would leave     those, and waits in
//   mid-work GridState::finished    grid memory   each block, as it ends for good the last to do so
//   GridState::faulted     grid memory   the first thread to abort       those that abort later
//   BlockState::meetings     grid memory   its block                       that block's neighbours
//   HostReport::fault       host memory   the first thread to abort       the host
//
// The rest are for `iterate`; see loop.hpp.
#pragma once

#include <headrace/detail/engine/lease.hpp>

namespace headrace::detail {

// The largest value that a channel carries: a stamped word for each thread of a warp.
inline constexpr u32 max_value_bytes = 224;

enum class Fault : u32 {
  none,
  aborted,
  wrong_end,
  shared_end,
  wrong_listeners,
  bad_post,
  overrun,
  deserted
};

struct LiveBytes {
  u64 words[max_value_bytes / sizeof(u64)];
};

// What a loop carries from one lease to the next.
struct LoopPosition {
  u64 step;
  u32 stretch;  // steps from one checkpoint to the next
  u32 version;
};

struct GridState {
  GridSignals control;
  PaddedWord duty_ns;    // when the orders were last read
  PaddedWord gathering;  // the attempt << 32 | the blocks that wait to leave
  PaddedWord finished;
  PaddedWord faulted;
  PaddedWord barrier;  // of all roles

  PaddedWord ended_after;  // steps, once a block's own test has ended the loop
  LoopPosition place;
  LiveBytes live[2];
};

// One for each block.
struct BlockState {
  PaddedWord barrier;  // of the role that starts at this block
  PaddedWord meetings;
  PaddedWord finished;
};

struct HostReport {
  HostCommands commands;
  PaddedWord fault;  // a `Fault` << 32 | a number that goes with it

  PaddedWord steps;
  PaddedWord converged;
  PaddedWord cancel;
  PaddedWord offered;  // versions of the live parameters
  PaddedWord taken;
  PaddedWord taken_at;  // the step
  LiveBytes live;
};

// A kernel's first argument.
struct LaunchState {
  Lease lease;
  HostCommands* commands;
  HostReport* report;
  GridState* grid_state;
  BlockState* block_states;
  u8* exchange_buffers;
  u8* own;  // `Program::own_bytes` for each block
  u32 blocks;
  u32 launch;  // of its `Resident`, from 1
};

}  // namespace headrace::detail
