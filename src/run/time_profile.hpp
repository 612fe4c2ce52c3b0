// Estimates where each role's time goes by sampling the ring positions. The teams read no clock for
// it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "run/host_counters.hpp"

namespace headrace::detail {

class TimeProfile {
 public:
  TimeProfile(std::shared_ptr<const PlanLayout> layout, HostCounters host_counters);

  // Charges the time since the last sample to what each role is doing now. For one thread.
  void sample();

  // Sets `elapsed`, and the times of the nodes, which are listed role by role.
  void count(Counters& counters) const;

 private:
  struct Times {
    Duration blocked{};
    Duration working{};
    std::chrono::duration<double> residence{};
  };

  std::shared_ptr<const PlanLayout> layout_;
  HostCounters host_counters_;
  Clock::time_point start_ = Clock::now();

  mutable std::mutex mutex_;
  Duration elapsed_{};
  std::vector<Times> times_;  // by role
};

}  // namespace headrace::detail
