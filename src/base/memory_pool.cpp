// Keeps a pool's free blocks by size, and hands out the smallest that fits.
#include "base/memory_pool.hpp"

#include <bit>
#include <map>
#include <mutex>
#include <utility>

namespace headrace::detail {

struct MemoryPool::Blocks {
  using BySize = std::multimap<u64, Memory>;

  // A block more than twice as large is left for the array that it was made for.
  BySize::node_type take(u64 capacity) {
    {
      const std::scoped_lock lock(mutex);
      const auto found = unused.lower_bound(capacity);
      if (found != unused.end() && found->first <= 2 * capacity) return unused.extract(found);
    }
    BySize fresh{{capacity, allocate(capacity)}};
    return fresh.extract(fresh.begin());
  }

  Allocator allocate;
  std::mutex mutex;
  BySize unused;
};

MemoryPool::MemoryPool(Allocator allocate) : blocks_(std::make_shared<Blocks>()) {
  blocks_->allocate = std::move(allocate);
}

u64 MemoryPool::capacity_for(u64 bytes) {
  constexpr u64 page = 4096;
  return round_up(greater(bytes, page), greater<u64>(std::bit_floor(bytes) / 8, page));
}

// A block travels with its node of the map, so giving it back allocates nothing and cannot fail.
Memory MemoryPool::take(u64 bytes) const {
  const auto block =
      std::make_shared<Blocks::BySize::node_type>(blocks_->take(capacity_for(bytes)));
  return {block->mapped().get(), [blocks = blocks_, block](u8* /*first*/) {
            const std::scoped_lock lock(blocks->mutex);
            blocks->unused.insert(std::move(*block));
          }};
}

}  // namespace headrace::detail
