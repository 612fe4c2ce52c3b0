// The memory that a run's plans take in turn. Freeing pinned memory or a GPU's waits for the lease
// and holds the next one up, so what is let go is used again.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "base/array_syntax.hpp"
#include "base/memory_pool.hpp"

namespace headrace::detail {

// For any thread. Processors are numbered as in a plan: 0 is the CPU.
class RunMemory {
 public:
  // `allocate_shared` gives memory that both the host and every team can reach, at the same
  // address. `team_memories` has one for each processor.
  RunMemory(Allocator allocate_shared,
            std::vector<std::shared_ptr<const TeamMemory>> team_memories);

  const TeamMemory& team_memory(u32 gpu) const { return *team_memories_.at(gpu); }
  // The memory of the run's own GPU, or else the CPU's.
  const TeamMemory& main_memory() const { return team_memory(uses_gpu() ? 1 : 0); }

  // Memory for one plan: what the host shares with teams, and then each processor's own. Only the
  // latter is zeroed.
  std::vector<Memory> take_for_plan(u64 shared_bytes, const std::vector<u64>& own_bytes);
  // Memory for an array that teams read, which is not zeroed.
  Memory take_for_array(u32 gpu, u64 bytes) const { return arrays_.at(gpu).take(bytes); }
  // For the host's copies of the arrays that are set while the run goes on.
  ArrayStorage array_storage() const;

  // Keeps something alive for as long as any team may run.
  void keep(std::shared_ptr<void> thing);

 private:
  bool uses_gpu() const { return team_memories_.size() > 1; }

  std::vector<std::shared_ptr<const TeamMemory>> team_memories_;
  Allocator allocate_shared_;
  MemoryPool shared_;
  std::vector<MemoryPool> own_;
  std::vector<MemoryPool> arrays_;
  MemoryPool host_arrays_;
  std::atomic<bool> has_had_plan_ = false;
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace headrace::detail
