// The thread that looks after a run, about once a millisecond.
#pragma once

#include <functional>
#include <memory>

#include "run/host_counters.hpp"
#include "run/node_interface.hpp"
#include "run/time_profile.hpp"
#include "run/watchdog.hpp"

namespace headrace::detail {

struct Watcher {
  std::shared_ptr<const Rig> rig;
  std::shared_ptr<Fate> fate;
  Books books;
  std::shared_ptr<Timesheet> timesheet;
  std::shared_ptr<Watchdog> watchdog;
  std::function<void()> tell_links;  // what is answered
  Log log;

  // Until the teams have halted: keeps the timesheet and the watchdog, sends the end markers that
  // found no room at first, passes on what stages log, and notices one that has failed. After a
  // fault, the other branches get a stop's usual timeout.
  void operator()() const noexcept;
};

}  // namespace headrace::detail
