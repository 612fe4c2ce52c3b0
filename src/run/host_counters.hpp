// Where the host keeps its own counts of a plan.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "run/branches.hpp"
#include "run/record_accounting.hpp"
#include "run/sink_ring.hpp"
#include "run/source_ring.hpp"

namespace headrace::detail {

// Any thread may read a copy. All maps are by role.
struct HostCounters {
  std::shared_ptr<Branches> branches;
  std::map<u32, std::shared_ptr<SourceRing>> sources = {};
  std::map<u32, std::shared_ptr<SinkRing>> sinks = {};
  std::map<u32, std::function<u64()>> given_up = {};  // by a source, in any plan
  std::map<u32, std::function<u64()>> delivered = {};

  RecordAccounting accounting(const PlanLayout& layout) const {
    std::vector<HostFacts> facts(layout.plan.roles.size());
    for (const auto& [role, ring] : sources)
      facts[role] = {ring->is_closed(), 0, ring->withdrawn.get(), {}};
    for (const auto& [role, count] : given_up) facts[role].given_up = count();
    for (const auto& [role, ring] : sinks) {
      facts[role].has_full_queue = ring->reader->has_full_queue();
      facts[role].words_read = ring->reader->words_read();
    }
    for (const auto& [role, count] : delivered) facts[role].delivered = count();
    for (u32 role = 0; role < facts.size(); ++role)
      facts[role].is_abandoned = branches->is_abandoned(layout.plan.branch_served_by(role));
    return {layout, std::move(facts)};
  }
};

}  // namespace headrace::detail
