// Reuses memory that is slow to allocate or to free.
#pragma once

#include <functional>
#include <memory>

#include "base/memory.hpp"

namespace headrace::detail {

// For any thread. It frees nothing until it, its copies and all that it has given out are gone.
class MemoryPool {
 public:
  // `clean` is called with a block that is used again, and the bytes that are asked for.
  explicit MemoryPool(Allocator allocate, std::function<void(u8*, u64)> clean = {});

  // What is allocated for so many bytes: a page, or up to an eighth more, so that a later request
  // of about the same size fits too.
  static u64 capacity_for(u64 bytes);

  // The memory comes back to the pool when its last owner lets go. With `is_exact`, a new block has
  // no more than these bytes.
  Memory take(u64 bytes, bool is_exact = false) const;

 private:
  struct Blocks;
  std::shared_ptr<Blocks> blocks_;
};

}  // namespace headrace::detail
