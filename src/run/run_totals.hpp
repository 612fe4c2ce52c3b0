// Adds up what a run's plans, sources and sinks have counted.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "run/running_plan.hpp"

namespace headrace::detail {

// It starts empty, and each plan, source and sink is added once.
class RunTotals {
 public:
  RunTotals() = default;
  RunTotals(const RunTotals& other);
  RunTotals& operator=(const RunTotals&) = delete;

  void add(const RunningPlan& plan, bool is_over);
  void add(const SourceNode& input);
  void add(const SinkNode& output);
  // Lets go of the nodes and connections that this plan does not have.
  void keep_only_those_of(const RunningPlan& plan);

  // With the nodes and connections of `newest`, which has been added last.
  Counters counters(const RunningPlan& newest) const;
  const LatencyHistogram& latencies() const { return *latencies_; }

 private:
  // Its name, its type, and the number of its first plan.
  using NodeKey = std::tuple<std::string, std::string, u64>;

  static std::vector<NodeKey> keys_of(const RunningPlan& plan);

  Counters totals_;  // its nodes, connections and time are those of the last plan added
  std::map<NodeKey, NodeCounters> nodes_;
  std::map<std::string, u64> dropped_;  // by connection
  std::unique_ptr<LatencyHistogram> latencies_ = std::make_unique<LatencyHistogram>();
};

}  // namespace headrace::detail
