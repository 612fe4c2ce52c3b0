// The words that the blocks of a user's own kernel share, beside those of detail/engine/lease.hpp.
// Such a grid has no supervisor block: whichever waiting block finds the host's commands due reads
// them.
//
//   word                    lives in     writer                           readers
//   GridState::polled_ns    grid memory  the block that polls the host    waiting blocks
//   GridState::exit_votes   grid memory  each block that would exit       those, and mid-work waits
//   GridState::finished     grid memory  each block, as it ends for good  the last to do so
//   GridState::faulted      grid memory  the first thread to abort        those that abort later
//   BlockState::sync_count  grid memory  its block                        that block's neighbours
//   HostReport::fault       host memory  the first thread to abort        the host
//
// The other words are for `iterate`; see iterate_loop.hpp.
#pragma once

#include <headrace/detail/engine/lease.hpp>

namespace headrace::detail {

// The largest value that a channel carries: a stamped word for each thread of a warp.
inline constexpr u32 max_value_bytes = 224;

// Why a kernel has stopped itself. src/resident/kernel_launch.cpp has the messages.
enum class Fault : u32 {
  none,
  aborted,
  wrong_end,
  shared_end,
  wrong_block_count,
  bad_post,
  overrun,
  left_loop_early
};

// A step's member `live`, which the host can change.
struct LiveBytes {
  u64 words[max_value_bytes / sizeof(u64)];
};

// What a loop carries from one lease to the next.
struct LoopPosition {
  u64 step;
  u32 steps_per_checkpoint;  // steps from one checkpoint to the next
  u32 version;
};

struct GridState {
  GridSignals signals;
  PaddedWord polled_ns;   // when the host's commands were last read
  PaddedWord exit_votes;  // the vote's number << 32 | the blocks that have voted
  PaddedWord finished;
  PaddedWord faulted;
  PaddedWord barrier;  // of all roles

  PaddedWord ended_after;  // steps, once a block's own test has ended the loop
  LoopPosition position;
  LiveBytes live[2];
};

// One for each block.
struct BlockState {
  PaddedWord barrier;     // of the role that starts at this block
  PaddedWord sync_count;  // calls of `Grid::sync_with` so far
  PaddedWord finished;
};

// The words in host memory, which the host and the kernel both reach.
struct HostReport {
  HostCommands commands;
  PaddedWord fault;  // a `Fault` << 32 | a number that goes with it

  PaddedWord steps;
  PaddedWord converged;
  PaddedWord cancel;
  PaddedWord live_version;     // the newest version of the live parameters
  PaddedWord applied_version;  // the version that the loop has applied
  PaddedWord applied_at_step;  // the first step with that version
  LiveBytes live;
};

// A kernel's first argument.
struct LaunchState {
  Lease lease;
  HostCommands* commands;
  HostReport* report;
  GridState* grid_state;
  BlockState* block_states;
  u8* reduction_buffers;
  u8* block_data;  // `Program::own_bytes` for each block
  u32 blocks;
  u32 launch;  // of its `Resident`, from 1
};

}  // namespace headrace::detail
