// The thread that monitors a plan, about once a millisecond.
#pragma once

#include <functional>
#include <memory>

#include "run/host_counters.hpp"
#include "run/node_interface.hpp"
#include "run/time_profile.hpp"
#include "run/watchdog.hpp"

namespace headrace::detail {

struct Monitor {
  std::shared_ptr<const PlanLayout> layout;
  std::shared_ptr<RunState> run_state;
  HostCounters host_counters;
  std::shared_ptr<TimeProfile> time_profile;
  std::shared_ptr<Watchdog> watchdog;
  std::function<void()> each_round;
  Log log;

  // Runs until the teams have halted. It samples the time profile, calls the watchdog, sends the
  // end markers whose ring was full at first, forwards what stages log, and notices a stage that
  // has failed. After a fault, the earlier records get `default_stop_timeout` to finish.
  void operator()() const noexcept;
};

}  // namespace headrace::detail
