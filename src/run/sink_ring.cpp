// Reads a sink's ring, and keeps the counters by which its plan follows that.
#include "run/sink_ring.hpp"

#include <algorithm>
#include <utility>

namespace headrace::detail {
namespace {

std::unique_ptr<RecordReader> reader_for(const PlanLayout& layout, u32 role, const RingPlan& ring) {
  const RingView& view = layout.addresses.ends[role][0];
  return ring.spec.mode.is_queue()
             ? make_queue_reader(ring.spec, view, layout.plan.start, ring.format.bytes())
             : make_slot_reader(view, layout.plan.start);
}

}  // namespace

SinkRing::SinkRing(std::shared_ptr<PlanLayout> plan_layout, u32 role,
                   std::shared_ptr<Branches> branches)
    : layout(std::move(plan_layout)),
      plan(layout->plan.rings[layout->plan.roles[role].in_rings[0].ring]),
      reader(reader_for(*layout, role, plan)),
      branches_(std::move(branches)),
      branch_(layout->plan.branch_of(layout->plan.roles[role])),
      team_counters_(*layout->addresses.role_layouts[role].team_counters) {}

const ReceivedRecord* SinkRing::take() {
  const ReceivedRecord* record = reader->poll();
  if (record == nullptr || (record->flags & Marker::end) != 0) return record;
  const u64 skipped = reader->skipped();
  store_release(&team_counters_.skipped[0], skipped + passed_over_);
  store_release(&team_counters_.consumed[0], layout->plan.start + skipped + ++collected_);
  return record;
}

u64 SinkRing::unread() const {
  const u64 consumed = read(team_counters_.consumed[0]);
  return std::max(layout->produced(plan.writer), consumed) - consumed;
}

u64 SinkRing::taken() const {
  const u64 consumed = read(team_counters_.consumed[0]) - layout->plan.start;
  return consumed - std::min(consumed, read(team_counters_.skipped[0]));
}

// The last result taken may still hold its slot. While a queue is full, no further result can come
// until one is taken.
bool SinkRing::has(u32 count) const {
  const RingSpec& spec = plan.spec;
  if (!spec.mode.is_queue()) {
    const u32 room = spec.mode.keeps_latest() ? 1 : spec.depth - (spec.mode.has_body() ? 1 : 0);
    count = std::min(count, room);
  }
  return unread() >= count || reader->has_full_queue();
}

}  // namespace headrace::detail
