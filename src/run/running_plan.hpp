// One plan at work: its memory, its parameters, its teams, and the thread that watches them. Its
// sources and sinks may be those of an earlier plan too.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "backend/backend_selection.hpp"
#include "run/closed_inputs.hpp"
#include "run/host_nodes.hpp"
#include "run/link_endpoints.hpp"
#include "run/team_shutdown.hpp"
#include "run/time_profile.hpp"

namespace headrace::detail {

class RunningPlan {
 public:
  // Allocates the plan's memory, writes its parameters, and makes its ends. It shares those that
  // `assembled` keeps with `earlier`. Nothing runs yet.
  RunningPlan(Plan planned, AssembledPipeline& assembled, const HostNodes& earlier,
              const Executors& executors, std::shared_ptr<RunMemory> memory,
              std::shared_ptr<RunState> run_state, const RunOptions& options);

  // The steps of starting. Until `take_charge`, a failure of the teams is not the run's. The
  // monitor calls `each_round`.
  void prepare_teams(const Executors& executors, CorePool& cores);
  void take_charge() { *is_in_charge_ = true; }
  Execution& execution_of(u32 role) const { return *executions[plan().roles[role].grid]; }
  void start_monitor(std::function<void()> each_round = {});
  void start_nodes(CorePool& cores) const;

  // See `TeamShutdown`.
  ShutdownResult halt_teams(Clock::time_point due, Duration work_timeout);
  // For a plan that has nothing more to do. False while one of its teams has yet to leave.
  bool retire();

  const Plan& plan() const { return layout->plan; }
  RecordAccounting accounting() const { return host_counters.accounting(*layout); }
  // What this plan alone has counted, less what its sources and sinks count themselves.
  Counters counters(bool is_over) const;

  const std::shared_ptr<PlanLayout> layout;
  const std::shared_ptr<ParameterVersions> versions;
  const std::string description;
  HostCounters host_counters;
  HostNodes host_nodes;
  LinkEndpoints link_ends;  // until they start
  ClosedInputs closed_inputs;
  Executions executions;
  std::optional<BackgroundThread> monitor;  // ends once the plan is retired, or the run halted
  Duration earlier_time{};       // for which the run had gone on when this plan took over
  std::vector<u64> first_plans;  // by node: the number of the plan from which it has been kept
  std::optional<RecordAccounting> last_accounting;  // at the stop, if a stage was still at work

 private:
  std::shared_ptr<ReportSamples> report_samples_for(const CheckedNode& node) const;
  void add_source(u32 role, Source source, std::shared_ptr<SourceNode> kept, const Executor& main);
  void add_sink(u32 role, Sink sink, std::shared_ptr<SinkNode> kept);

  std::shared_ptr<RunState> run_state_;
  RunOptions options_;
  std::shared_ptr<std::atomic<bool>> is_in_charge_ = std::make_shared<std::atomic<bool>>(false);
  std::shared_ptr<FaultAttribution> fault_attribution_;
  std::shared_ptr<Watchdog> watchdog_;
  std::shared_ptr<TimeProfile> time_profile_;
};

// Polls `done` until the deadline. False if that passes first.
bool wait_until(Clock::time_point deadline, const std::function<bool()>& done);

}  // namespace headrace::detail
