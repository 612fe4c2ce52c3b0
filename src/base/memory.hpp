#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <memory>
#include <span>

namespace headrace::detail {

// Zeroed memory, aligned to a page.
using Memory = std::shared_ptr<u8>;

// Ordinary memory that costs nothing until it is touched.
Memory reserve_pages(u64 bytes);

// Ordinary memory with every page in place, so that the hot path meets no page fault.
Memory allocate_pages(u64 bytes);

// Memory that only teams use: a GPU's own, or the heap. The host reaches it through these calls.
class TeamMemory {
 public:
  virtual ~TeamMemory() = default;

  virtual Memory allocate(u64 bytes) const { return reserve_pages(bytes); }
  // The same, but not zeroed: a GPU would need a kernel for that, which waits for room to run.
  virtual Memory reserve(u64 bytes) const { return allocate(bytes); }
  // Both have arrived when they return. Teams may be reading the word, and acquire with it all that
  // was written before.
  virtual void write(void* to, const void* from, u64 bytes) const;
  virtual void write_word(u64* to, u64 value) const;
  virtual void read(void* to, const void* from, u64 bytes) const;
};

// Hands out the parts of one allocation. Without one, it measures what they need.
class BumpAllocator {
 public:
  explicit BumpAllocator(const Memory& memory = {}) : base_(reinterpret_cast<u64>(memory.get())) {}

  // Each part starts a cache line of its own.
  template <class T = u8>
  T* take(u64 count) {
    const u64 offset = size_;
    size_ += round_up<u64>(count * sizeof(T), 128);
    return reinterpret_cast<T*>(base_ + offset);
  }
  u64 size() const { return size_; }

 private:
  u64 base_;
  u64 size_ = 0;
};

}  // namespace headrace::detail
