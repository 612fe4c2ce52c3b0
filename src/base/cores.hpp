// Which cores threads run on.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <optional>
#include <vector>

namespace headrace::detail {

// That the calling thread may use.
u32 usable_cores();

// Moves the calling thread, unless the process may not use the core.
bool pin(u32 core);
// Throws `InputError` if it may not.
void pin_or_refuse(u32 core);

// Deals cores to threads, while they last.
class Cores {
 public:
  // Throws `InputError`.
  explicit Cores(std::vector<u32> list);

  std::optional<u32> next() {
    return dealt_ < list_.size() ? list_[dealt_++] : std::optional<u32>();
  }

 private:
  std::vector<u32> list_;
  u32 dealt_ = 0;
};

}  // namespace headrace::detail
