// Gets a stopping run's teams to leave, and deals with those that do not.
#pragma once

#include "run/watchdog.hpp"

namespace headrace::detail {

// How a stop has left the teams.
enum class Halt : u8 {
  left,
  queued,  // none is in a stage, or will enter one, but launches wait behind other work
  at_work
};

struct TeamShutdown {
  const PlanLayout& layout;
  const HostCounters& host_counters;
  const Executions& executions;
  RunState& run_state;
  const FaultAttribution& fault_attribution;
  const Watchdog* watchdog;  // null if the run never started
  Duration longest_work;     // that it waits for

  // A GPU's last launches may wait behind other work for any time, so only stages are waited for
  // past `due`. One that stays fails the run.
  Halt halt_teams(Clock::time_point due) const;

 private:
  std::vector<u32> roles_in_a_stage(u32 grid) const;
  void give_up_on(u32 grid) const;
};

}  // namespace headrace::detail
