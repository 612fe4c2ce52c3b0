// Makes the teams of a stopping run exit, and deals with those that do not.
#pragma once

#include "run/watchdog.hpp"

namespace headrace::detail {

// The state in which a stop has left the teams.
enum class ShutdownResult : u8 {
  all_exited,
  launches_queued,  // no stage runs or will run, but launches wait behind other work
  stage_running
};

struct TeamShutdown {
  const PlanLayout& layout;
  const HostCounters& host_counters;
  const Executions& executions;
  RunState& run_state;
  const FaultAttribution& fault_attribution;
  const Watchdog* watchdog;  // null if the run never started
  Duration work_timeout;     // how long it waits for a stage to finish its record

  // A GPU's last launches may wait behind other work for any time, so only stages are waited for
  // past `due`. A stage that does not return fails the run.
  ShutdownResult halt_teams(Clock::time_point due) const;

 private:
  std::vector<u32> roles_in_a_stage(u32 grid) const;
  void give_up_on(u32 grid) const;
};

}  // namespace headrace::detail
