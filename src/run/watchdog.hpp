// Notices a run that has stopped making progress, and says why.
//
// A team that waits leaves when its lease ends. So a team that stays is inside its stage, and only
// such a team counts as stuck. This adds no cost to a record.
#pragma once

#include <memory>
#include <vector>

#include "backend/executor.hpp"
#include "run/fault_attribution.hpp"
#include "run/host_counters.hpp"
#include "run/node_interface.hpp"
#include "run/wait_graph.hpp"

namespace headrace::detail {

// By grid, and null where that has no teams.
using Executions = std::vector<std::shared_ptr<Execution>>;

class Watchdog {
 public:
  Watchdog(std::shared_ptr<const PlanLayout> layout, HostCounters host_counters,
           Executions executions, std::shared_ptr<RunState> run_state,
           std::shared_ptr<FaultAttribution> fault_attribution, const RunOptions& options);

  // For one thread, which calls it often.
  void check();

  // Whether it has tried to end a stage that never returned.
  bool has_forced_stop() const { return has_forced_stop_; }
  // Whether it has ended a side branch for this role's stage, and left that running.
  bool has_left_running(u32 role) const { return watches_[role].is_left_running; }

 private:
  // For how long a value has stayed the same.
  struct TimeUnchanged {
    void update(u64 now, Duration step) {
      time = std::exchange(value, now) == now ? time + step : Duration();
    }

    u64 value = never;
    Duration time{};
  };

  struct RoleWatch {
    TimeUnchanged progress;
    TimeUnchanged in_one_record;  // has a record, and stays in one lease or between two
    Duration silence{};
    bool is_logged = false;  // the log has said what it waits for
    std::atomic<bool> is_left_running = false;
  };

  void watch_stages(const RecordAccounting& accounting, const WaitGraph& waits, Duration step);
  void watch_waits(const WaitGraph& waits);
  void watch_sources(const RecordAccounting& accounting, const WaitGraph& waits, Duration step);
  void watch_side_branches(const RecordAccounting& accounting, Duration step);
  bool end_side_branch(u32 role, const WaitGraph& waits);
  std::string stuck_text(u32 role, const WaitGraph& waits) const;
  void force_stop(u32 role, const WaitGraph& waits);

  std::shared_ptr<const PlanLayout> layout_;
  HostCounters host_counters_;
  Executions executions_;
  std::shared_ptr<RunState> run_state_;
  std::shared_ptr<FaultAttribution> fault_attribution_;
  Duration stall_timeout_;
  Duration idle_timeout_;
  Log log_;
  Clock::time_point last_check_ = Clock::now();
  std::vector<RoleWatch> watches_;  // by role
  TimeUnchanged side_progress_;     // once the main path is done
  std::atomic<bool> has_forced_stop_ = false;
};

}  // namespace headrace::detail
