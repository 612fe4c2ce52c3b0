// Allocates host memory and the memory of teams, and divides an allocation into parts.
#pragma once

#include <cstring>
#include <functional>
#include <headrace/detail/platform/arithmetic.hpp>
#include <memory>
#include <span>
#include <string>

namespace headrace::detail {

// Unless its source says otherwise, it is zeroed and aligned to a page.
using Memory = std::shared_ptr<u8>;
using Allocator = std::function<Memory(u64 bytes)>;

// Host memory whose pages cost nothing until they are touched.
Memory reserve_pages(u64 bytes);

// Host memory with every page already mapped, so that the hot path meets no page fault.
Memory allocate_pages(u64 bytes);

inline constexpr u64 array_alignment = 128;

// Host memory with `array_alignment`, which is not zeroed. It is never empty.
Memory allocate_array(u64 bytes);

// Memory that only teams use: a GPU's own, or the heap. The host reaches it through these calls.
class TeamMemory {
 public:
  virtual ~TeamMemory() = default;

  virtual Memory allocate(u64 bytes) const { return reserve_pages(bytes); }
  // Like `allocate`, but need not zero the memory. A GPU zeroes with a kernel, which has to wait
  // until there is an SM with room for it.
  virtual Memory reserve(u64 bytes) const { return allocate(bytes); }
  virtual void zero(void* memory, u64 bytes) const { std::memset(memory, 0, bytes); }
  // Both writes are complete when they return. Teams may be polling the word of `write_word`; one
  // that acquires it also sees all that was written before.
  virtual void write(void* to, const void* from, u64 bytes) const;
  virtual void write_word(u64* to, u64 value) const;
  virtual void read(void* to, const void* from, u64 bytes) const;

  // Like `allocate_array`, for what is to be the source of a `write` or the target of a `read`.
  virtual Memory allocate_for_copies(u64 bytes) const { return allocate_array(bytes); }
  // Why `read` cannot take memory that a user says is a GPU's, or nothing if it can. It is the end
  // of a message about a setting.
  virtual std::string problem_reading(const void* /*from*/, u64 /*bytes*/) const {
    return "lies on a GPU, but this run does not use CUDA; copy it to the host";
  }
};

// Hands out consecutive parts of one allocation. Without an allocation, it only measures the size
// that the parts need.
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
