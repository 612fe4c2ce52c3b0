// Sets a run's pools up, and takes a plan's memory from them.
#include "backend/run_memory.hpp"

#include <utility>

namespace headrace::detail {

RunMemory::RunMemory(Allocator allocate_shared,
                     std::vector<std::shared_ptr<const TeamMemory>> team_memories)
    : team_memories_(std::move(team_memories)),
      allocate_shared_(std::move(allocate_shared)),
      shared_(allocate_shared_),
      host_arrays_([memory = team_memories_[uses_gpu() ? 1 : 0]](u64 bytes) {
        return memory->allocate_for_copies(bytes);
      }) {
  for (const std::shared_ptr<const TeamMemory>& memory : team_memories_) {
    own_.emplace_back([memory](u64 bytes) { return memory->allocate(bytes); },
                      [memory](u8* used, u64 bytes) { memory->zero(used, bytes); });
    arrays_.emplace_back([memory](u64 bytes) { return memory->reserve(bytes); });
  }
}

// Most runs have one plan, which so gets no more than it needs. The CPU's own memory costs little
// to free, and its fresh pages cost nothing until they are touched.
std::vector<Memory> RunMemory::take_for_plan(u64 shared_bytes, const std::vector<u64>& own_bytes) {
  const bool is_first = !has_had_plan_.exchange(true);
  std::vector<Memory> taken{uses_gpu() ? shared_.take(shared_bytes, is_first)
                                       : allocate_shared_(shared_bytes)};
  for (u32 gpu = 0; gpu < own_bytes.size(); ++gpu) {
    const u64 bytes = own_bytes[gpu];
    taken.push_back(bytes == 0 ? Memory()
                    : gpu == 0 ? team_memory(0).allocate(bytes)
                               : own_.at(gpu).take(bytes, is_first));
  }
  return taken;
}

ArrayStorage RunMemory::array_storage() const {
  return {[pool = host_arrays_](u64 bytes) { return pool.take(bytes); }};
}

void RunMemory::keep(std::shared_ptr<void> thing) {
  const std::scoped_lock lock(mutex_);
  kept_.push_back(std::move(thing));
}

}  // namespace headrace::detail
