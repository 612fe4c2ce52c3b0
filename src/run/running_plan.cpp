// Starts a plan's grids and its monitor, and halts them.
#include "run/running_plan.hpp"

#include <utility>

#include "run/monitor_thread.hpp"

namespace headrace::detail {

RunningPlan::RunningPlan(Plan planned, const Executors& executors,
                         std::shared_ptr<RunState> run_state, const RunOptions& options)
    : layout(std::make_shared<PlanLayout>(
          std::move(planned), [&](u64 bytes) { return executors.main().allocate_host(bytes); },
          executors.team_memories())),
      versions(std::make_shared<ParameterVersions>(layout)),
      branches(std::make_shared<Branches>(plan().checked, run_state, options.log)),
      host_counters{.branches = branches},
      run_state_(std::move(run_state)),
      options_(options),
      executions_(plan().grids.size()) {}

// The side branches' grids start first, since loading a kernel holds up those that are running.
void RunningPlan::start_teams(const Executors& executors, CorePool& cores) {
  fault_attribution_ = std::make_shared<FaultAttribution>(options_.name, layout, host_counters);
  const auto fail = [branches = branches, fault_attribution = fault_attribution_](
                        const std::exception_ptr& error, u32 branch) {
    branches->fail(branch, fault_attribution->explain(error));
  };
  for (auto grid = u32(executions_.size()); grid-- > 0;) {
    if (plan().units_on(grid) == 0) continue;
    executions_[grid] = executors.of(plan().grids[grid].gpu).start(layout, grid, fail, cores);
  }
}

void RunningPlan::start_monitor(std::function<void()> each_round) {
  time_profile_ = std::make_shared<TimeProfile>(layout, host_counters);
  watchdog_ = std::make_shared<Watchdog>(layout, host_counters, executions_, run_state_,
                                         fault_attribution_, options_);
  monitor.emplace("headrace-watch", Monitor{layout, run_state_, host_counters, time_profile_,
                                            watchdog_, std::move(each_round), options_.log});
}

ShutdownResult RunningPlan::halt_teams(Clock::time_point due, Duration work_timeout) {
  const ShutdownResult shutdown =
      TeamShutdown{*layout,         host_counters, executions_, *run_state_, *fault_attribution_,
                   watchdog_.get(), work_timeout}
          .halt_teams(due);
  if (shutdown != ShutdownResult::stage_running) fault_attribution_->rule_out();
  return shutdown;
}

void RunningPlan::count_times(Counters& counters) const {
  for (const auto& execution : executions_) {
    if (execution) counters.leases = std::max(counters.leases, execution->leases());
  }
  time_profile_->count(counters);
}

}  // namespace headrace::detail
