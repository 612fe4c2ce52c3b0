// The thread that looks after a run, about once a millisecond.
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
  std::function<void()> tell_links;  // what is answered
  Log log;

  // Until the teams have halted: keeps the timesheet and the watchdog, sends the end markers that
  // found no room at first, passes on what stages log, and notices one that has failed. After a
  // fault, the other branches get a stop's usual timeout.
  void operator()() const noexcept;
};

}  // namespace headrace::detail
