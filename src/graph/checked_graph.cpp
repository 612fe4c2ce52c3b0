// Builds a checked graph node by node, and inserts the relays, rewindows and copies.
#include "graph/checked_graph.hpp"

#include <algorithm>
#include <cstring>
#include <headrace/detail/engine/relay_and_rewindow.hpp>
#include <numeric>
#include <utility>

#include "base/settings.hpp"
#include "graph/side_branches.hpp"
#include "graph/stage_requirements.hpp"

namespace headrace::detail {
namespace {

using Kind = CheckedNode::Kind;

CheckedNode& add_node(CheckedGraph& checked, Kind kind, std::string name, std::string type,
                      std::vector<NodeInput> inputs) {
  const auto index = u32(checked.nodes.size());
  CheckedNode node;
  node.kind = kind;
  node.name = std::move(name);
  node.type = std::move(type);
  node.inputs = std::move(inputs);
  node.origin = node.component = index;
  if (!node.inputs.empty()) {
    const CheckedNode& first = checked.nodes[node.pace().node];
    node.windowings = first.windowings;
    node.first_sequence = first.first_sequence;
    node.resume_from = first.resume_from;
    for (const NodeInput& input : node.inputs) {
      if (!input.is_joined()) continue;
      node.first_sequence = std::min(node.first_sequence, checked.nodes[input.node].first_sequence);
      if (input.options.policy == Policy::latest) continue;
      // A record that one input lacks has no result.
      node.resume_from = std::max(node.resume_from, checked.nodes[input.node].resume_from);
    }
    const bool in_step = std::ranges::all_of(node.inputs, [&](const NodeInput& input) {
      return !input.is_joined() || (input.options.policy != Policy::latest &&
                                    checked.nodes[input.node].origin == first.origin);
    });
    if (in_step && !node.is_connection_stage()) node.origin = first.origin;
    node.is_uneven = node.origin == index || std::ranges::any_of(node.inputs, &NodeInput::is_held);
  }
  return checked.nodes.emplace_back(std::move(node));
}

// The engine's own stages have no parameters, and the planner knows their requirements.
template <class Stage>
class ConnectionStageCode final : public StageCode {
  StageFacts facts() const override { return {.bytes = sizeof(Stage)}; }
  void run(const void* stage, const HostTeam& team, Call& call,
           const StageHeader& stage_header) const override {
    static_cast<const Stage*>(stage)->serve(team, call, stage_header);
  }
};

// Puts a node between an output and `input`. The connection's depth and policy stay with `input`,
// which then comes from the new node.
template <class Stage>
CheckedNode& add_connection_stage(CheckedGraph& checked, Kind kind, NodeInput& input,
                                  const Stage& stage, Format output) {
  static const ConnectionStageCode<Stage> code;
  const char* type = kind == Kind::relay ? "Relay" : "Rewindow";
  CheckedNode& node = add_node(checked, kind, input.name, kind == Kind::relay ? "relay" : "window",
                               {{input.node, input.port, {}, input.name, input.line}});
  node.stage.code = lasting(&code);
  node.stage.facts.bytes = sizeof stage;
  node.stage.source.type = std::string("headrace::detail::") + type;
  node.stage.values.object.resize(sizeof stage);
  std::memcpy(node.stage.values.object.data(), &stage, sizeof stage);
  node.requirements.capacities = {u32(output.size())};
  node.outputs = {std::move(output)};
  input.node = u32(checked.nodes.size() - 1);
  input.port = 0;
  return node;
}

void add_rewindow(CheckedGraph& checked, NodeInput& input) {
  const Format format = checked.format_of(input);
  if (format.varies) {
    refuse(input.name,
           "a `window` needs records of one length, but these hold " + format.text() +
               "; leave it out",
           input.line);
  }
  const u32 length = std::exchange(input.options.window, 0);
  const Rewindow rewindow{checked.nodes[input.node].first_sequence, u32(format.size()), length,
                          length - std::exchange(input.options.overlap, 0),
                          u32(format.element.bytes)};
  CheckedNode& node =
      add_connection_stage(checked, Kind::rewindow, input, rewindow,
                           {format.element, {{length}}, false, format.full_scale, format.has_tags});
  node.stage.facts.state_bytes = sizeof(Rewindow::State);
  node.stage.facts.kept_element_bytes = rewindow.element_bytes;
  node.requirements.kept_size = length;
  node.first_sequence = 0;
  // The first window without a sample of the records that are passed over.
  const u64 passed = node.resume_from - std::min(node.resume_from, rewindow.first_sequence);
  const u64 samples =
      std::min(passed, (u64{1} << 62) / std::max(rewindow.size, 1U)) * rewindow.size;
  node.resume_from = (samples + rewindow.hop - 1) / rewindow.hop;
  node.windowings.push_back({rewindow.first_sequence, rewindow.size, length, rewindow.hop});
}

// `reaches[a][b]` if records flow from a to b.
std::vector<std::vector<bool>> reachability_of(const CheckedGraph& checked, bool through_holds) {
  const u64 count = checked.nodes.size();
  std::vector reaches(count, std::vector<bool>(count));
  for (u32 to = 0; to < count; ++to) {
    for (std::vector<u32> open{to}; !open.empty();) {
      const u32 at = open.back();
      open.pop_back();
      for (const NodeInput& input : checked.nodes[at].inputs) {
        if (input.is_held() && !through_holds) continue;
        if (!reaches[input.node][to]) open.push_back(input.node);
        reaches[input.node][to] = true;
      }
    }
  }
  return reaches;
}

void check_connected(const CheckedGraph& checked, u32 index) {
  const CheckedNode& node = checked.nodes[index];
  u32 readers = node.outputs.empty() ? 1 : 0;
  for (u32 port = 0; port < node.outputs.size(); ++port) readers += checked.readers_of(index, port);
  if (readers == 0) refuse(node.name, "is not connected to anything after it; connect its output");
  if (node.source_spec.max_ranges == 0) return;
  const auto users = std::ranges::count(checked.nodes, index, &CheckedNode::ranges_from);
  if (users != 1) {
    refuse(node.name, "`max_ranges` is for one stage with ranges, connected straight to it, but " +
                          number_text(users) + " are; leave it out");
  }
}

}  // namespace

std::optional<u32> CheckedGraph::find(const std::string& name, const std::string& type) const {
  const auto found = std::ranges::find_if(
      nodes, [&](const CheckedNode& node) { return node.name == name && node.type == type; });
  return found != nodes.end() ? std::optional(u32(found - nodes.begin())) : std::nullopt;
}

u32 CheckedGraph::readers_of(u32 node, u32 port) const {
  u32 readers = 0;
  for (const CheckedNode& reader : nodes) {
    for (const NodeInput& input : reader.inputs)
      readers += input.node == node && input.port == port;
  }
  return readers;
}

bool CheckedGraph::only_feeds_holds(u32 node) const {
  return std::ranges::none_of(nodes, [&](const CheckedNode& other) {
    return other.component == nodes[node].component && other.outputs.empty();
  });
}

std::vector<u32> connected_groups(const CheckedGraph& checked,
                                  const std::function<bool(const NodeInput&)>& joins) {
  std::vector<u32> groups(checked.nodes.size());
  std::iota(groups.begin(), groups.end(), 0);
  for (u32 node = 0; node < groups.size(); ++node) {
    for (const NodeInput& input : checked.nodes[node].inputs) {
      if (joins(input)) std::ranges::replace(groups, u32{groups[input.node]}, u32{groups[node]});
    }
  }
  return groups;
}

void add_source(CheckedGraph& checked, SourceSpec source_spec, std::string type) {
  if (source_spec.format.size() > max_samples) {
    refuse(source_spec.node, "a record of " + source_spec.format.shape.text() +
                                 " samples is past the limit of " + number_text(max_samples) +
                                 "; set `shape` to cut it into shorter ones");
  }
  CheckedNode& node = add_node(checked, Kind::source, source_spec.node, std::move(type), {});
  node.outputs = {source_spec.format};
  if (source_spec.format.full_scale == 0 && dtype_of(source_spec.format.element)) {
    node.outputs[0].full_scale = whole_scale;
  }
  node.first_sequence = source_spec.first_sequence;
  node.resume_from = source_spec.resume_from;
  node.source_spec = std::move(source_spec);
}

void add_stage(CheckedGraph& checked, BoundStage stage, std::vector<NodeInput> inputs) {
  CheckedNode& node =
      add_node(checked, Kind::stage, stage.vertex.name, stage.vertex.type, std::move(inputs));
  node.stage = std::move(stage);
  if (node.stage.facts.gives_last_result) node.origin = u32(checked.nodes.size() - 1);
  size_stage(checked, node);
}

void replace_stage(CheckedGraph& checked, u32 node, BoundStage stage) {
  CheckedNode replaced = checked.nodes[node];
  replaced.stage = std::move(stage);
  replaced.outputs.clear();
  size_stage(checked, replaced);
  checked.nodes[node] = std::move(replaced);
}

void add_sink(CheckedGraph& checked, std::string name, std::string type, NodeInput input) {
  add_node(checked, Kind::sink, std::move(name), std::move(type), {std::move(input)});
}

NodeInput prepare_input(CheckedGraph& checked, NodeInput input, bool alone) {
  if (input.options.window != 0) add_rewindow(checked, input);
  const CheckedNode& from = checked.nodes[input.node];
  const bool drops_itself = alone && from.kind == Kind::source &&
                            from.source_spec.buffers == BufferPlace::none && !from.link;
  if (input.is_lossy() && !drops_itself) {
    const Format format = checked.format_of(input);
    check_passable(checked, input);
    add_connection_stage(checked, Kind::relay, input, Relay{u32(format.element.bytes)}, format);
  }
  return input;
}

void complete(CheckedGraph& checked) {
  const std::vector<std::vector<bool>> reaches = reachability_of(checked, true);
  const std::vector<std::vector<bool>> paces = reachability_of(checked, false);
  for (u32 index = 0; index < checked.nodes.size(); ++index) {
    CheckedNode& node = checked.nodes[index];
    check_connected(checked, index);
    if (node.kind == Kind::stage) check_inputs(checked, node, true);
    for (const NodeInput& input : node.inputs) {
      if (input.is_lossy() && reaches[index][input.node]) {
        refuse(input.name,
               "lies in a loop, which waits for every record; leave out its " +
                   std::string(input.is_held() ? "`hold`" : "`policy`"),
               input.line);
      }
    }
    for (u32 later = index; node.is_connection_stage() && later < checked.nodes.size(); ++later) {
      const CheckedNode& other = checked.nodes[later];
      const bool joins = std::ranges::count(other.inputs, false, &NodeInput::is_held) > 1;
      node.feeds_join |= paces[index][later] && (joins || (other.link && other.feeds_join));
    }
  }
  const std::vector<u32> components =
      connected_groups(checked, [](const NodeInput& input) { return !input.is_held(); });
  for (u32 index = 0; index < components.size(); ++index)
    checked.nodes[index].component = components[index];
  number_branches(checked);
}

// The copy takes over the connection with its options.
void add_copy_before(CheckedGraph& checked, u32 node) {
  const NodeInput input = checked.nodes[node].inputs[0];
  const Format format = checked.format_of(input);
  CheckedNode& copy = add_node(checked, Kind::stage, input.name, "copy", {input});
  copy.is_copy = true;
  copy.component = checked.nodes[node].component;
  copy.branch = checked.nodes[node].branch;
  copy.stage.code = lasting(code_of<Copy, u8>());  // only a GPU runs it, as compiled for `sample`
  copy.stage.facts = copy.stage.code->facts();
  copy.stage.source.type = "headrace::detail::Copy";
  copy.stage.sample = dtype_of(format.element);
  copy.stage.outputs = {{"out", format.element}};
  copy.requirements = {{u32(format.size())}, {}, 0, u32(format.size()), {1}};
  copy.outputs = {format};
  checked.nodes[node].inputs[0] = {u32(checked.nodes.size() - 1), 0, {}, input.name, input.line};
}

}  // namespace headrace::detail
