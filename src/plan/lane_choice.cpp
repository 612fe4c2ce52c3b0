// Weighs a chain's work, and what its lanes would each have to fetch.
#include "plan/lane_choice.hpp"

#include <algorithm>

#include "plan/lane_split.hpp"

namespace headrace::detail {
namespace {

// A stage that can be cut into this many shares with no overlap is fused with those before it.
constexpr u64 enough_shares = 8;
// If a stage reads no more than 1 / `small_part` of a record, one block fetches and works through
// that before many blocks could copy the whole.
constexpr u32 small_part = 32;
// An item that is worth more lanes than this pays for the barriers of a team of several units.
constexpr u32 long_item = 8;
// This many blocks fill the bus, which leaves the rest to the stage that a copy is for.
constexpr u32 copying_lanes = 16;

u32 requested_lanes(const CheckedGraph& checked, const std::vector<u32>& nodes) {
  u32 lanes = 0;
  for (const u32 node : nodes) lanes = std::max(lanes, checked.nodes[node].stage.placement.lanes);
  return lanes;
}

// Whether a chain does better with lanes than with one team of several units. It does not if a few
// long items would leave most units idle.
bool suits_lanes(const CheckedGraph& checked, const std::vector<u32>& nodes,
                 const Capacity& capacity) {
  if (!LaneSplit::is_possible(checked, nodes)) return false;
  const LaneSplit lane_split(checked, nodes);
  const auto has_one_unit = [&](u32 node) {
    return checked.nodes[node].stage.placement.team_size == 1;
  };
  return requested_lanes(checked, nodes) != 0 || std::ranges::any_of(nodes, has_one_unit) ||
         2 * lane_split.items() > capacity.units ||
         lane_split.work() / lane_split.items() <= u64{long_item} * capacity.samples_per_share;
}

}  // namespace

bool is_on_host(const CheckedNode& node) {
  return (!node.has_stage() && !node.takes_from_gpu) ||
         node.stage.placement.backend == Processor::cpu;
}

u64 shares_in(const CheckedGraph& checked, const std::vector<u32>& nodes,
              const Capacity& capacity) {
  if (!suits_lanes(checked, nodes, capacity)) return 1;
  if (const u32 requested = requested_lanes(checked, nodes); requested != 0) return requested;
  return std::clamp<u64>(LaneSplit(checked, nodes).work() / capacity.samples_per_share, 1,
                         std::max(capacity.units, capacity.spare_units));
}

bool overlaps(const CheckedGraph& checked, u32 node, u64 shares) {
  const LaneSplit lane_split(checked, {node});
  const u32 size = checked.shape_into(checked.nodes[node]).size();
  return size - lane_split.unread() > size / small_part &&
         lane_split.boundaries(true).size() <= std::min(shares, enough_shares);
}

bool is_fetched(const CheckedGraph& checked, const CheckedNode& node, bool on_gpu) {
  const NodeInput& input = node.inputs[0];
  return on_gpu && is_on_host(checked.nodes[input.node]) &&
         !rides_in_head(checked.format_of(input).bytes());
}

bool needs_copy(const CheckedGraph& checked, u32 index, const Capacity& capacity) {
  const CheckedNode& node = checked.nodes[index];
  const u64 shares = std::min<u64>(shares_in(checked, {index}, capacity), node.requirements.items);
  if (node.inputs.size() != 1 || !is_fetched(checked, node, true)) return false;
  const Format& format = checked.format_of(node.inputs[0]);
  if (!dtype_of(format.element) || format.varies || node.is_uneven) return false;
  if (node.stage.facts.exchanges) return format.bytes() >= long_record;
  return shares > 1 && node.stage.facts.is_divisible && overlaps(checked, index, shares);
}

void split_among_lanes(const CheckedGraph& checked, RolePlan& role, Capacity capacity) {
  if (role.offloaded || !suits_lanes(checked, role.nodes, capacity)) return;
  if (checked.nodes[role.nodes[0]].is_copy) capacity.units = capacity.spare_units = copying_lanes;
  if (capacity.slice_bytes != 0) capacity.units = std::max(capacity.units, 2U);
  const LaneSplit lane_split(checked, role.nodes);
  const bool fetched = is_fetched(checked, checked.nodes[role.nodes[0]], role.on_gpu());
  const u64 shares = shares_in(checked, role.nodes, capacity);
  const bool spares = fetched && lane_split.unread() != 0;
  if (shares == 1 && !spares) return;
  role.boundaries = lane_split.boundaries(fetched);
  // Fetching the overlap of two shares twice costs less than doing without lanes.
  if (shares >= enough_shares && role.boundaries.size() <= enough_shares)
    role.boundaries = lane_split.boundaries(false);
  role.wanted_lanes = u32(std::min(shares, role.boundaries.size() - 1));
  if (role.wanted_lanes > 1 || spares)
    role.traits |= Trait::split | (role.on_gpu() ? Trait::copies_shares : 0);
}

}  // namespace headrace::detail
