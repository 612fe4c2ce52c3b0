// Reuses memory that is slow to allocate or to free.
#pragma once

#include <memory>

#include "base/memory.hpp"

namespace headrace::detail {

// For any thread. It frees nothing until it, its copies and all that it has given out are gone.
class MemoryPool {
 public:
  explicit MemoryPool(Allocator allocate);

  // What is allocated for so many bytes: a page, or up to an eighth more, so that a later request
  // of about the same size fits too.
  static u64 capacity_for(u64 bytes);

  // The memory is not zeroed. It comes back to the pool when its last owner lets go.
  Memory take(u64 bytes) const;

 private:
  struct Blocks;
  std::shared_ptr<Blocks> blocks_;
};

}  // namespace headrace::detail
