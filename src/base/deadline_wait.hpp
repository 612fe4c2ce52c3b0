// Back-off and a timeout for a loop that polls.
#pragma once

#include <headrace/detail/platform/backoff.hpp>

#include "base/background_thread.hpp"

namespace headrace::detail {

// Call `pause` after each poll that finds nothing. The clock is not read before then, so a poll
// that succeeds at once costs nothing extra.
class DeadlineWait {
 public:
  DeadlineWait(Duration timeout, u32 spins) : timeout_(timeout), backoff_(spins / 4) {}

  // False once the time is up.
  bool pause() {
    if (timeout_ <= Duration::zero()) return false;
    // Backing off and reading the clock each take longer than polling a ring, so most calls skip
    // both.
    if (++polls_ % 16 != 0) return true;
    if (timeout_ != forever) {
      if (deadline_ == Clock::time_point{}) deadline_ = deadline_after(timeout_);
      if (Clock::now() >= deadline_) return false;
    }
    backoff_.pause();
    return true;
  }

 private:
  Duration timeout_;
  Backoff backoff_;
  u32 polls_ = 0;
  Clock::time_point deadline_;
};

}  // namespace headrace::detail
