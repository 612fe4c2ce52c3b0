#include "plan/lane_split.hpp"

#include <algorithm>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

// Bounds the time that planning takes.
constexpr u32 max_cuts = 1U << 16;
// Shares of maps begin at whole lines of memory.
constexpr u32 map_grain = line_bytes;
// A team works through this much of a matrix in the time that a sample takes to fetch and handle.
constexpr u32 array_bytes_per_sample = 64;

// Shares of up to `most` items each, where the cuts allow.
std::vector<Range> pack(const std::vector<u32>& cuts, u32 most) {
  std::vector<Range> shares;
  for (auto from = cuts.begin(); from + 1 != cuts.end();) {
    const auto to = std::upper_bound(from + 2, cuts.end(), u64{*from} + most) - 1;
    shares.push_back({*from, *to - 1});
    from = to;
  }
  return shares;
}

}  // namespace

bool LaneSplit::is_possible(const CheckedGraph& checked, const std::vector<u32>& nodes) {
  const CheckedNode& first = checked.nodes[nodes[0]];
  if (first.kind != CheckedNode::Kind::stage || first.inputs.size() > 1) return false;
  if (first.origin == nodes[0] || checked.format_of(first.inputs[0]).varies) return false;
  return std::ranges::all_of(nodes, [&](u32 index) {
    const BoundStage& stage = checked.nodes[index].stage;
    if (stage.has_ranges || stage.outputs.empty()) return false;
    if (stage.placement.team == TeamKind::warp || stage.placement.team_size > 1) return false;
    // The next stage would take the planes' stretches for one.
    if (index != nodes.back() && checked.nodes[index].requirements.planes[0] > 1) return false;
    return stage.facts.is_map || stage.facts.is_divisible;
  });
}

LaneSplit::LaneSplit(const CheckedGraph& checked, const std::vector<u32>& nodes) {
  for (const u32 index : nodes) {
    const CheckedNode& node = checked.nodes[index];
    const Shape shape = checked.shape_into(node);
    const u32 items = node.requirements.items;
    if (node.stage.facts.is_divisible) pivot_ = u32(links_.size());
    links_.push_back({&node, shape, items, node.requirements.capacities[0] / items});
  }
}

u64 LaneSplit::work() const {
  const std::vector<LaneShare> whole = trace({0, items() - 1});
  u64 work = 0;
  for (u32 i = 0; i < links_.size(); ++i) {
    work =
        std::max({work, u64{whole[i].reads.size()}, u64{whole[i].items.size()} * links_[i].each});
    for (const StageValues::ArrayMember& array : links_[i].node->stage.values.arrays) {
      if (array.along != Along::items) continue;
      work = std::max(work, array.bytes->size() / array_bytes_per_sample);
    }
  }
  return work;
}

u32 LaneSplit::unread() const {
  return links_[0].shape.size() - trace({0, items() - 1})[0].reads.size();
}

std::vector<u32> LaneSplit::cuts(bool clean) const {
  const bool only_maps = links_[pivot_].node->stage.facts.is_map;
  const u32 grain = round_up(divide_up(items(), max_cuts), only_maps ? map_grain : 1);
  const u32 grains = divide_up(items(), grain);
  std::vector<Range> reads;
  for (u32 i = 0; clean && i < grains; ++i) {
    reads.push_back(trace({i * grain, std::min((i + 1) * grain, items()) - 1})[0].reads);
  }
  // Each grain gets the first that it or a later one reads, and the last that it or an earlier
  // does.
  for (u32 i = 1; clean && i < grains; ++i) {
    reads[i].last = std::max(reads[i].last, reads[i - 1].last);
    reads[grains - 1 - i].first = std::min(reads[grains - 1 - i].first, reads[grains - i].first);
  }
  std::vector<u32> cuts{0};
  for (u32 i = 1; i < grains; ++i) {
    if (!clean || reads[i - 1].last < reads[i].first) cuts.push_back(i * grain);
  }
  cuts.push_back(items());
  return cuts;
}

std::vector<LaneShare> LaneSplit::deal(const std::vector<u32>& cuts, u32 lanes) const {
  u32 least = divide_up(items(), lanes);
  for (u32 enough = items(); least < enough;) {
    const u32 middle = least + (enough - least) / 2;
    if (pack(cuts, middle).size() <= lanes) {
      enough = middle;
    } else {
      least = middle + 1;
    }
  }
  std::vector<Range> parts = pack(cuts, least);
  std::ranges::reverse(parts);
  std::vector<LaneShare> shares;
  for (const Range part : parts) std::ranges::copy(trace(part), std::back_inserter(shares));
  return shares;
}

// Goes back to find what each stage needs of the one before. A map then takes all that it is given.
std::vector<LaneShare> LaneSplit::trace(Range items) const {
  std::vector<LaneShare> shares(links_.size());
  for (u32 i = pivot_ + 1; i-- > 0;) {
    const BoundStage& stage = links_[i].node->stage;
    const Range reads = stage.code->reads(stage.values.object.data(), {links_[i].shape, items});
    if (reads.first > reads.last || reads.last >= links_[i].shape.size()) {
      refuse(links_[i].node->name, "its reads function gives " + number_text(reads.first) + "-" +
                                       number_text(reads.last) + ", outside its input of " +
                                       number_text(links_[i].shape.size()) + "; correct it");
    }
    shares[i] = {reads, items};
    if (i > 0) items = {reads.first / links_[i - 1].each, reads.last / links_[i - 1].each};
  }
  for (u32 i = 1; i < links_.size(); ++i) {
    if (!links_[i].node->stage.facts.is_map) continue;
    const Range before = shares[i - 1].items;
    const Range given{before.first * links_[i - 1].each,
                      (before.last + 1) * links_[i - 1].each - 1};
    shares[i] = {given, given};
  }
  return shares;
}

}  // namespace headrace::detail
