// Notices a run that has stopped making progress, and says why.
//
// A team that waits leaves when its lease ends. So one that stays is inside its stage, and nothing
// else is taken for stuck. This costs a record nothing.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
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
  void look();

  // Whether it has given a stage up.
  bool has_evicted() const { return has_evicted_; }

 private:
  // For how long a value has stayed the same.
  struct Stillness {
    void see(u64 now, Duration step) {
      time = std::exchange(value, now) == now ? time + step : Duration();
    }

    u64 value = never;
    Duration time{};
  };

  struct Record {
    Stillness progress;
    Stillness stay;  // in one lease or between two, with a record to work on
    Duration silence{};
    bool is_told = false;  // the log has said what it waits for
  };

  void watch_stages(const RecordAccounting& accounting, const WaitGraph& waits, Duration step);
  void watch_waits(const WaitGraph& waits);
  void watch_sources(const RecordAccounting& accounting, const WaitGraph& waits, Duration step);
  std::string text_of_stay(u32 role, const WaitGraph& waits) const;
  void evict(u32 role, const WaitGraph& waits);

  std::shared_ptr<const PlanLayout> layout_;
  HostCounters host_counters_;
  Executions executions_;
  std::shared_ptr<RunState> run_state_;
  std::shared_ptr<FaultAttribution> fault_attribution_;
  Duration stall_timeout_;
  Duration idle_timeout_;
  Log log_;
  Clock::time_point last_look_ = Clock::now();
  std::vector<Record> records_;  // by role
  std::atomic<bool> has_evicted_ = false;
};

}  // namespace headrace::detail
