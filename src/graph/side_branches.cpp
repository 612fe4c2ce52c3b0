// Numbers the branches, and follows a failure from one to the next.
#include "graph/side_branches.hpp"

#include <algorithm>
#include <map>

namespace headrace::detail {

void number_branches(CheckedGraph& checked) {
  const std::vector<u32> groups =
      connected_groups(checked, [](const NodeInput& input) { return !input.is_lossy(); });
  std::map<u32, u32> branches;  // by group
  for (u32 index = 0; index < groups.size(); ++index) {
    if (checked.nodes[index].inputs.empty()) branches[groups[index]] = 0;
  }
  for (u32 index = 0; index < groups.size(); ++index) {
    const auto [entry, is_new] = branches.emplace(groups[index], checked.branches);
    if (is_new) ++checked.branches;
    checked.nodes[index].branch = entry->second;
  }
}

std::vector<bool> branches_ended_by(const CheckedGraph& checked, u32 branch) {
  std::vector<bool> ended(checked.branches);
  ended[branch] = true;
  const auto has_ended = [&](const NodeInput& input) -> bool {
    return !input.is_held() && ended[checked.nodes[input.node].branch];
  };
  for (bool has_spread = true; has_spread;) {
    has_spread = false;
    for (const CheckedNode& node : checked.nodes) {
      if (ended[node.branch] || std::ranges::none_of(node.inputs, has_ended)) continue;
      has_spread = ended[node.branch] = true;
    }
  }
  return ended;
}

}  // namespace headrace::detail
