// Where the host keeps its own counts of a run.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "run/branches.hpp"
#include "run/record_accounting.hpp"
#include "run/sink_endpoint.hpp"
#include "run/source_endpoint.hpp"

namespace headrace::detail {

// Any thread may read a copy. All three maps are by role.
struct HostCounters {
  std::shared_ptr<Branches> branches;
  std::map<u32, std::shared_ptr<SourceEndpoint>> sources = {};
  std::map<u32, std::shared_ptr<const SinkEndpoint>> sinks = {};
  std::map<u32, std::function<u64()>> delivered = {};

  RecordAccounting accounting(const PlanLayout& layout) const {
    std::vector<HostFacts> facts(layout.plan.roles.size());
    for (const auto& [role, end] : sources) {
      facts[role] = {end->has_sent_all(), end->given_up(), end->withdrawn(), {}};
    }
    for (const auto& [role, end] : sinks) facts[role].has_full_queue = end->has_full_queue();
    for (const auto& [role, count] : delivered) facts[role].delivered = count();
    for (u32 role = 0; role < facts.size(); ++role)
      facts[role].is_abandoned = branches->is_abandoned(layout.plan.branch_served_by(role));
    return {layout, std::move(facts)};
  }
};

}  // namespace headrace::detail
