// Sets a source's ring up for its readers, and ends it.
#include "run/source_ring.hpp"

#include <algorithm>
#include <utility>

namespace headrace::detail {
namespace {

// For each lane's copy of a slot's head: how many bytes of a record must be written before that
// copy is sent. A role's first lane passes the header on, a stage with a context reads it, and
// one that must see every record also needs its flags. So those wait for the whole record.
std::vector<u64> strip_thresholds(const PlanLayout& layout, u32 source) {
  const Plan& plan = layout.plan;
  const RingView& writer = layout.addresses.ends[source][0];
  std::vector<u64> thresholds(writer.copies, never);
  if (!writer.mode.has_body()) return thresholds;
  for (const RingPlan::Reader reader : plan.rings[plan.roles[source].out_rings[0].ring].readers) {
    const RolePlan& role = plan.roles[reader.role];
    const auto reads_header = [&](u32 node) {
      return plan.checked.nodes[node].stage.facts.takes_context;
    };
    if (!role.has(Trait::split) || role.in_rings.size() > 1 || must_be_serial(plan.checked, role) ||
        std::ranges::any_of(role.nodes, reads_header)) {
      continue;
    }
    const u64 first =
        (layout.addresses.ends[reader.role][0].heads - writer.heads) / writer.copy_words;
    for (u32 lane = 1; lane < role.lanes; ++lane) {
      const Range reads = role.shares_of(lane)->reads;
      thresholds[first + lane] = (reads.last + u64{1}) * writer.element_bytes;
    }
  }
  return thresholds;
}

}  // namespace

SourceRing::SourceRing(std::shared_ptr<PlanLayout> plan_layout, u32 source,
                       std::shared_ptr<ParameterVersions> parameter_versions)
    : layout(std::move(plan_layout)),
      versions(std::move(parameter_versions)),
      role(source),
      plan(layout->plan.rings[layout->plan.roles[role].out_rings[0].ring]),
      team_counters(*layout->addresses.role_layouts[role].team_counters),
      writer(plan.spec, layout->addresses.ends[role][0], layout->plan.start,
             strip_thresholds(*layout, role)),
      ranges_read(plan.readers.size()) {
  if (plan.spec.mode.drops()) spare = allocate_pages(writer.record_bytes());
  for (u32 i = 0; i < plan.readers.size(); ++i) {
    if (layout->plan.roles[plan.readers[i].role].has(Trait::sent_ranges)) takes_ranges = i;
  }
}

void SourceRing::close(u32 reasons) noexcept {
  end_reasons_ = reasons;
  state_ = State::closed;
  send_end_marker();
}

void SourceRing::send_end_marker() noexcept {
  State expected = State::closed;
  if (state_ != expected || !state_.compare_exchange_strong(expected, State::ending)) return;
  const bool has_room = writer.has_room();
  if (has_room) {
    writer.publish_end(end_reasons_);
    store_release(&team_counters.produced, writer.position() | TeamCounters::ended);
  }
  state_ = has_room ? State::ended : State::closed;
}

}  // namespace headrace::detail
