// Pins threads to CPU cores.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <optional>
#include <vector>

namespace headrace::detail {

// How many cores the calling thread may use.
u32 usable_cores();

// Pins the calling thread to `core`. False if the process may not use that core.
bool pin(u32 core);
// Like `pin`, but throws `InputError` on failure.
void pin_or_refuse(u32 core);

// Hands out the cores that the user has listed, one for each thread, until none is left.
class CorePool {
 public:
  // Throws `InputError` if the process may not use one of them.
  explicit CorePool(std::vector<u32> list);

  std::optional<u32> next() { return next_ < list_.size() ? list_[next_++] : std::optional<u32>(); }

 private:
  std::vector<u32> list_;
  u32 next_ = 0;
};

}  // namespace headrace::detail
