// Sums counts over plans, and follows each node for as long as it is kept.
#include "run/run_totals.hpp"

#include <algorithm>

namespace headrace::detail {

RunTotals::RunTotals(const RunTotals& other)
    : totals_(other.totals_), nodes_(other.nodes_), dropped_(other.dropped_) {
  latencies_->add(*other.latencies_);
}

// In the order of `Counters::nodes`.
std::vector<RunTotals::NodeKey> RunTotals::keys_of(const RunningPlan& plan) {
  std::vector<NodeKey> keys;
  for (const RolePlan& role : plan.plan().roles) {
    for (const u32 index : role.nodes) {
      const CheckedNode& node = plan.plan().checked.nodes[index];
      keys.emplace_back(node.name, node.type, plan.first_plans[index]);
    }
  }
  return keys;
}

void RunTotals::add(const RunningPlan& plan, bool is_over) {
  Counters own = plan.counters(is_over);
  for (const auto count : {&Counters::records, &Counters::answered, &Counters::dropped,
                           &Counters::lost, &Counters::leases}) {
    totals_.*count += own.*count;
  }
  const std::vector<NodeKey> keys = keys_of(plan);
  for (u64 i = 0; i < keys.size(); ++i) {
    NodeCounters& sums = nodes_[keys[i]];
    sums.records += own.nodes[i].records;
    sums.lost += own.nodes[i].lost;
    sums.blocked += own.nodes[i].blocked;
    sums.working += own.nodes[i].working;
    sums.residence += own.nodes[i].residence;
  }
  for (const ConnectionCounters& connection : own.connections)
    dropped_[connection.name] += connection.dropped;
  totals_.nodes = std::move(own.nodes);
  totals_.connections = std::move(own.connections);
  totals_.elapsed = own.elapsed;
}

void RunTotals::add(const SourceNode& input) {
  const u64 given_up = input.end->given_up();
  totals_.records += given_up;
  totals_.lost += given_up;
  totals_.incomplete += input.end->incomplete();
  if (input.source.count) input.source.count(totals_);
}

void RunTotals::add(const SinkNode& output) {
  output.end->count(totals_);
  latencies_->add(output.end->latencies());
}

void RunTotals::keep_only_those_of(const RunningPlan& plan) {
  const std::vector<NodeKey> keys = keys_of(plan);
  std::erase_if(nodes_,
                [&](const auto& entry) { return std::ranges::count(keys, entry.first) == 0; });
  const std::vector<ConnectionCounters> connections = plan.counters(false).connections;
  std::erase_if(dropped_, [&](const auto& entry) {
    return std::ranges::count(connections, entry.first, &ConnectionCounters::name) == 0;
  });
}

Counters RunTotals::counters(const RunningPlan& newest) const {
  Counters counters = totals_;
  counters.latency = latencies_->summary();
  counters.elapsed += newest.earlier_time;
  const std::vector<NodeKey> keys = keys_of(newest);
  for (u64 i = 0; i < keys.size(); ++i) {
    NodeCounters& node = counters.nodes[i];
    const NodeCounters& sums = nodes_.at(keys[i]);
    node.records = sums.records;
    node.lost = sums.lost;
    node.residence = sums.residence;
    // Two plans may both have been at work.
    node.working = std::min(sums.working, counters.elapsed);
    node.blocked = std::min(sums.blocked, counters.elapsed - node.working);
    node.starved = counters.elapsed - node.blocked - node.working;
    if (const auto input = newest.host_nodes.source_named(node.name))
      node.lost += input->end->given_up();
    if (const auto output = newest.host_nodes.sink_named(node.name)) output->end->count(node);
  }
  for (ConnectionCounters& connection : counters.connections)
    connection.dropped = dropped_.at(connection.name);
  return counters;
}

}  // namespace headrace::detail
