#pragma once

#include <headrace/detail/platform/backoff.hpp>

#include "base/background_thread.hpp"

namespace headrace::detail {

// Paces a wait, and reads the clock only once there is something to wait for.
class DeadlineWait {
 public:
  DeadlineWait(Duration timeout, u32 spins) : timeout_(timeout), backoff_(spins / 4) {}

  // False once the time is up.
  bool pause() {
    if (timeout_ <= Duration::zero()) return false;
    // A pause and a look at the clock each take longer than a look at the ring.
    if (++looks_ % 16 != 0) return true;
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
  u32 looks_ = 0;
  Clock::time_point deadline_;
};

}  // namespace headrace::detail
