// Finds where a chain's work may be divided, and traces each share back to the input that it reads.
#include "plan/lane_split.hpp"

#include <algorithm>
#include <span>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

// Bounds the time that planning takes.
constexpr u32 max_boundaries = 1U << 16;
// Shares of maps begin at whole lines of memory.
constexpr u32 map_grain = line_bytes;

// Shares of up to `most` items each, where the boundaries allow.
std::vector<Range> pack(std::span<const u32> boundaries, u32 most) {
  std::vector<Range> shares;
  for (auto from = boundaries.begin(); from + 1 != boundaries.end();) {
    const auto to = std::upper_bound(from + 2, boundaries.end(), u64{*from} + most) - 1;
    shares.push_back({*from, *to - 1});
    from = to;
  }
  return shares;
}

// At most `count` shares, and none that would not make the largest smaller.
std::vector<Range> even_shares(std::span<const u32> boundaries, u32 count) {
  u32 enough = boundaries.back() - boundaries.front();
  for (u32 least = divide_up(enough, count); least < enough;) {
    const u32 middle = least + (enough - least) / 2;
    if (pack(boundaries, middle).size() <= count) {
      enough = middle;
    } else {
      least = middle + 1;
    }
  }
  return pack(boundaries, enough);
}

}  // namespace

bool LaneSplit::is_possible(const CheckedGraph& checked, const std::vector<u32>& nodes) {
  const CheckedNode& first = checked.nodes[nodes[0]];
  // All lanes must get the same records.
  const auto is_even = [&](const NodeInput& input) {
    return input.is_joined() && input.options.policy != Policy::latest &&
           !checked.format_of(input).varies;
  };
  if (first.kind != CheckedNode::Kind::stage || !std::ranges::all_of(first.inputs, is_even))
    return false;
  bool only_maps = true;
  return std::ranges::all_of(nodes, [&](u32 index) {
    const BoundStage& stage = checked.nodes[index].stage;
    // An earlier stage might skip a record in one lane alone, whose state would then fall behind.
    if (stage.keeps_state() && !only_maps) return false;
    only_maps &= stage.facts.is_map;
    if (stage.has_ranges || stage.outputs.empty()) return false;
    if (stage.placement.team == TeamKind::warp || stage.placement.team_size > 1) return false;
    // The next stage would mistake a lane's parts of several planes for one contiguous range.
    if (index != nodes.back() && checked.nodes[index].requirements.planes[0] > 1) return false;
    return stage.facts.is_map || stage.facts.is_divisible;
  });
}

LaneSplit::LaneSplit(const CheckedGraph& checked, const std::vector<u32>& nodes) {
  for (const u32 index : nodes) {
    const CheckedNode& node = checked.nodes[index];
    const RecordShape shape = checked.shape_into(node);
    const u32 items = node.requirements.items;
    if (node.stage.facts.is_divisible) pivot_ = u32(stages_.size());
    stages_.push_back({&node, shape, items, node.requirements.capacities[0] / items});
  }
}

u64 LaneSplit::work() const {
  const std::vector<LaneShare> whole = trace({0, items() - 1});
  u64 work = 0;
  for (u32 i = 0; i < stages_.size(); ++i) {
    work = std::max({work, u64{whole[i].reads.size()}, stages_[i].node->requirements.work,
                     u64{whole[i].items.size()} * stages_[i].elements_per_item});
  }
  return work;
}

u32 LaneSplit::unread() const {
  return stages_[0].shape.size() - trace({0, items() - 1})[0].reads.size();
}

std::vector<u32> LaneSplit::boundaries(bool disjoint) const {
  const bool only_maps = stages_[pivot_].node->stage.facts.is_map;
  const u32 grain = round_up(divide_up(items(), max_boundaries), only_maps ? map_grain : 1);
  const u32 grains = divide_up(items(), grain);
  std::vector<Range> reads;
  for (u32 i = 0; disjoint && i < grains; ++i) {
    reads.push_back(trace({i * grain, std::min((i + 1) * grain, items()) - 1})[0].reads);
  }
  // Widens each grain's range to the first element that it or a later grain reads, and the last
  // that it or an earlier one reads.
  for (u32 i = 1; disjoint && i < grains; ++i) {
    reads[i].last = std::max(reads[i].last, reads[i - 1].last);
    reads[grains - 1 - i].first = std::min(reads[grains - 1 - i].first, reads[grains - i].first);
  }
  std::vector<u32> boundaries{0};
  for (u32 i = 1; i < grains; ++i) {
    if (!disjoint || reads[i - 1].last < reads[i].first) boundaries.push_back(i * grain);
  }
  boundaries.push_back(items());
  return boundaries;
}

std::vector<LaneShare> LaneSplit::assign_shares(const std::vector<u32>& boundaries,
                                                u32 lanes) const {
  std::vector<LaneShare> shares;
  std::vector<Range> parts = even_shares(boundaries, lanes);
  std::ranges::reverse(parts);
  for (const Range part : parts) std::ranges::copy(trace(part), std::back_inserter(shares));
  return shares;
}

std::vector<LaneShare> LaneSplit::slices_of(const LaneShare* lane,
                                            const std::vector<u32>& boundaries, u32 count) const {
  const Range items = lane[pivot_].items;
  const std::span own(std::ranges::lower_bound(boundaries, items.first),
                      std::ranges::upper_bound(boundaries, items.last + 1));
  std::vector<LaneShare> slices;
  for (const Range part : even_shares(own, count))
    std::ranges::copy(trace(part), std::back_inserter(slices));
  return slices;
}

// Goes back to find what each stage needs of the one before. A map then takes all that it is given.
std::vector<LaneShare> LaneSplit::trace(Range items) const {
  std::vector<LaneShare> shares(stages_.size());
  for (u32 i = pivot_ + 1; i-- > 0;) {
    const BoundStage& stage = stages_[i].node->stage;
    const Range reads = stage.code->reads(stage.values.object.data(), stages_[i].shape.part(items));
    if (reads.first > reads.last || reads.last >= stages_[i].shape.size()) {
      refuse(stages_[i].node->name, "its reads function gives " + number_text(reads.first) + "-" +
                                        number_text(reads.last) + ", outside its input of " +
                                        number_text(stages_[i].shape.size()) + "; correct it");
    }
    shares[i] = {reads, items};
    if (i > 0)
      items = {reads.first / stages_[i - 1].elements_per_item,
               reads.last / stages_[i - 1].elements_per_item};
  }
  for (u32 i = 1; i < stages_.size(); ++i) {
    if (!stages_[i].node->stage.facts.is_map) continue;
    const Range before = shares[i - 1].items;
    const Range given{before.first * stages_[i - 1].elements_per_item,
                      (before.last + 1) * stages_[i - 1].elements_per_item - 1};
    shares[i] = {given, given};
  }
  return shares;
}

}  // namespace headrace::detail
