// Relates the steady clock to the time of day, for timestamps that leave the process.
#pragma once

#include <algorithm>
#include <chrono>
#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/status.hpp>

namespace headrace::detail {

// The Unix time at which this process's timestamps are 0, as the wall clock stands now.
inline i64 unix_time_of_zero_ns() {
  // The thread may be preempted between the two readings. That only makes their difference larger,
  // so the smallest of several is the best.
  Duration least = forever;
  for (u32 i = 0; i < 8; ++i) {
    const Duration steady = Clock::now().time_since_epoch();
    least = std::min(least, std::chrono::system_clock::now().time_since_epoch() - steady);
  }
  return least.count();
}

}  // namespace headrace::detail
