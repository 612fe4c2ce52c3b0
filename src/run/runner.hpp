// Starts, watches, rewires and stops one run.
#pragma once

#include <headrace/counters.hpp>
#include <memory>
#include <mutex>
#include <optional>

#include "base/copy_pool.hpp"
#include "run/hand_over.hpp"
#include "run/run_totals.hpp"

namespace headrace::detail {

class Runner {
 public:
  using Assemble = std::function<AssembledPipeline(const Predecessor&)>;

  // The options' log is one that `thread_safe_log` has made.
  Runner(AssembledPipeline assembled, const RunOptions& options);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // The newest plan, which stays whole for as long as it is held.
  std::shared_ptr<const RunningPlan> current() const { return plans().back(); }

  // See `Run`. `assemble` gives the new pipeline.
  u64 rewire(const Assemble& assemble, Duration timeout);
  Rewiring preview_rewire(const Assemble& assemble) const;

  u64 set(const std::map<std::string, Settings>& settings_by_node, Duration timeout) const;
  bool wait(Duration timeout) const;
  bool drain(Duration timeout);
  void throw_if_failed() const { run_state_->rethrow(); }
  std::vector<std::string> unfinished() const;
  void stop(Duration timeout);
  // Like `stop`, but keeps the run's error instead of throwing it.
  void shut_down(Duration timeout) noexcept;
  Counters counters() const;
  // Of all sinks.
  std::unique_ptr<LatencyHistogram> latencies() const;

  const Executors& executors() const { return executors_; }
  const RunOptions& options() const { return options_; }
  Backend backend() const { return executors_.main().kind(); }

 private:
  using Plans = std::vector<std::shared_ptr<RunningPlan>>;

  // Each source and sink of some plans, once.
  struct Ends {
    explicit Ends(const Plans& plans);

    std::set<std::shared_ptr<SourceNode>> sources;
    std::set<std::shared_ptr<SinkNode>> sinks;
  };

  // A pipeline that is checked and planned, with the version whose live values it has.
  struct Successor {
    AssembledPipeline assembled;
    Plan plan;
    u64 version;
  };

  Plans plans() const;
  RunTotals totals_of(const Plans& plans, bool is_stopped) const;
  void start_links(RunningPlan& plan, CorePool& cores);
  bool is_drained() const;

  // These are in rewire.cpp.
  void check_rewirable() const;
  Successor plan_successor(const RunningPlan& former, const Assemble& assemble) const;
  void await_last_change(Clock::time_point deadline);
  u64 switch_to(const std::shared_ptr<RunningPlan>& next, std::shared_ptr<HandOver> hand_over,
                u64 version);
  void release_old_plans();

  Executors executors_;
  RunOptions options_;
  std::shared_ptr<RunState> run_state_ = std::make_shared<RunState>();
  std::shared_ptr<RunMemory> memory_;
  std::shared_ptr<Links> links_;
  std::function<void()> report_answered_ = [] {};
  Duration work_timeout_;  // how long a stop waits for a stage to finish its record
  std::atomic<Clock::time_point> stop_due_ = Clock::time_point::max();  // of the earliest stop
  std::atomic<bool> stopped_ = false;

  // A thread that takes several of these takes them in this order.
  std::mutex rewire_mutex_;  // throughout a `rewire`
  std::mutex stop_mutex_;    // throughout a stop, and for the next four
  std::optional<ReservedCores> reserved_cores_;
  std::shared_ptr<HandOver> hand_over_;  // the last, until it is done
  std::optional<BackgroundThread> hand_over_thread_;
  u64 plans_begun_ = 1;
  mutable std::mutex set_mutex_;    // throughout a `set`, and a cut
  mutable std::mutex plans_mutex_;  // for the next two
  Plans plans_;                     // the newest, and before it those that still have records
  RunTotals released_;              // of the other plans, and of the nodes that only they had
};

}  // namespace headrace::detail
