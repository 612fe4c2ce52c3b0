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
  BySize::node_type take(u64 bytes, u64 capacity) {
    std::unique_lock lock(mutex);
    const auto found = unused.lower_bound(bytes);
    if (found == unused.end() || found->first > 2 * capacity) {
      lock.unlock();
      BySize fresh{{capacity, allocate(capacity)}};
      return fresh.extract(fresh.begin());
    }
    BySize::node_type block = unused.extract(found);
    lock.unlock();
    if (clean) clean(block.mapped().get(), bytes);
    return block;
  }

  std::function<void(u8*, u64)> clean;
  Allocator allocate;
  std::mutex mutex;
  BySize unused;
};

MemoryPool::MemoryPool(Allocator allocate, std::function<void(u8*, u64)> clean)
    : blocks_(std::make_shared<Blocks>()) {
  blocks_->clean = std::move(clean);
  blocks_->allocate = std::move(allocate);
}

u64 MemoryPool::capacity_for(u64 bytes) {
  constexpr u64 page = 4096;
  return round_up(greater(bytes, page), greater<u64>(std::bit_floor(bytes) / 8, page));
}

// A block travels with its node of the map, so giving it back allocates nothing and cannot fail.
Memory MemoryPool::take(u64 bytes, bool is_exact) const {
  const auto block = std::make_shared<Blocks::BySize::node_type>(
      blocks_->take(bytes, is_exact ? bytes : capacity_for(bytes)));
  return {block->mapped().get(), [blocks = blocks_, block](u8* /*first*/) {
            const std::scoped_lock lock(blocks->mutex);
            blocks->unused.insert(std::move(*block));
          }};
}

}  // namespace headrace::detail
