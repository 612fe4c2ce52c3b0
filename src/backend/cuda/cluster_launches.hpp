// Launches a plan's kernel with clusters, and notices when they find no room.
//
// A cluster needs free multiprocessors that lie side by side, which other work may never leave. A
// launch cannot be taken back, and a cooperative one that waits holds up all later launches. So
// these launches are not cooperative: the supervisor admits the blocks only once all have arrived.
// One that waits can then be cancelled, as detail/engine/lease.hpp describes, and overtaken by a
// cooperative launch on an urgent stream.
#pragma once

#include <array>
#include <optional>

#include "backend/cuda/gpu.hpp"

namespace headrace::detail {

struct KernelLaunch {
  CUfunction kernel;
  u32 blocks;
  u32 threads;
  u32 shared_bytes;
};

// For the thread that launches, with the GPU's context current.
class ClusterLaunches {
 public:
  // Empty if the GPU cannot hold that many clusters of `cluster_blocks`, even when it is idle.
  static std::optional<ClusterLaunches> prepare(Gpu& gpu, KernelLaunch launch, u32 cluster_blocks);

  void launch(u64 number, CUstream stream, void** arguments) const;

  // Whether the launch after lease `begun` has waited too long for room. Call it often.
  bool is_stuck(u64 begun);

  // Once this returns, none of these launches is running a role, or ever will. The caller then ends
  // the waits of those blocks that are placed.
  void cancel(HostCommands& commands) const;

 private:
  ClusterLaunches(Gpu& gpu, KernelLaunch launch, u32 cluster_blocks);

  CUlaunchConfig config(CUlaunchAttribute& attribute, CUstream stream) const;
  CUevent end_of(u64 number) const { return ends_.at(number % ends_.size()).get(); }
  bool has_ended(u64 number) const;

  Gpu* gpu_;
  KernelLaunch launch_;
  u32 cluster_blocks_;
  std::array<std::shared_ptr<CUevent_st>, 4> ends_;  // more than the launches that can be queued
  u64 waiting_after_ = never;                        // the lease
  Clock::time_point waiting_since_;
};

}  // namespace headrace::detail
