// One plan at work: its memory, its parameters, its teams, and the thread that watches them. What
// outlasts a plan (the run's state, its sources, sinks and links) belongs to the `Runner`.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "backend/backend_selection.hpp"
#include "base/background_thread.hpp"
#include "run/team_shutdown.hpp"
#include "run/time_profile.hpp"

namespace headrace::detail {

class RunningPlan {
 public:
  // Allocates the plan's memory, and writes its parameters. Nothing runs yet.
  RunningPlan(Plan planned, const Executors& executors, std::shared_ptr<RunState> run_state,
              const RunOptions& options);

  // These two come once `host_counters` has every source and sink. The monitor calls `each_round`.
  void start_teams(const Executors& executors, CorePool& cores);
  void start_monitor(std::function<void()> each_round);

  // See `TeamShutdown`.
  ShutdownResult halt_teams(Clock::time_point due, Duration work_timeout);

  const Plan& plan() const { return layout->plan; }
  RecordAccounting accounting() const { return host_counters.accounting(*layout); }
  // Sets the count of leases, and the times of the nodes that `counters` lists.
  void count_times(Counters& counters) const;

  const std::shared_ptr<PlanLayout> layout;
  const std::shared_ptr<ParameterVersions> versions;
  const std::shared_ptr<Branches> branches;
  HostCounters host_counters;
  std::optional<BackgroundThread> monitor;  // ends once the run's state is `halted`

 private:
  std::shared_ptr<RunState> run_state_;
  RunOptions options_;
  Executions executions_;
  std::shared_ptr<FaultAttribution> fault_attribution_;
  std::shared_ptr<Watchdog> watchdog_;
  std::shared_ptr<TimeProfile> time_profile_;
};

}  // namespace headrace::detail
