#include "graph/checked_graph.hpp"

#include <algorithm>
#include <cstring>
#include <headrace/detail/engine/connection_stages.hpp>
#include <utility>

#include "base/settings.hpp"
#include "graph/stage_requirements.hpp"

namespace headrace::detail {
namespace {

using Kind = NetworkNode::Kind;

NetworkNode& add_node(Network& network, Kind kind, std::string name, std::string type,
                      std::vector<Feed> inputs) {
  const auto index = u32(network.nodes.size());
  NetworkNode node;
  node.kind = kind;
  node.name = std::move(name);
  node.type = std::move(type);
  node.inputs = std::move(inputs);
  node.origin = node.component = index;
  if (!node.inputs.empty()) {
    const NetworkNode& first = network.nodes[node.inputs[0].node];
    node.cuts = first.cuts;
    node.first_sequence = first.first_sequence;
    node.resume_from = first.resume_from;
    for (const Feed& feed : node.inputs) {
      if (feed.options.delay) continue;
      node.first_sequence = std::min(node.first_sequence, network.nodes[feed.node].first_sequence);
      if (feed.options.policy == Policy::latest) continue;
      // A record that one input lacks has no result.
      node.resume_from = std::max(node.resume_from, network.nodes[feed.node].resume_from);
    }
    const bool in_step = std::ranges::all_of(node.inputs, [&](const Feed& feed) {
      return feed.options.delay || (feed.options.policy != Policy::latest &&
                                    network.nodes[feed.node].origin == first.origin);
    });
    if (in_step && !node.is_raw()) node.origin = first.origin;
  }
  return network.nodes.emplace_back(std::move(node));
}

// The engine's own stages have no parameters, and the planner knows their needs.
template <class Stage>
class RawCode final : public StageCode {
  StageFacts facts() const override { return {.bytes = sizeof(Stage)}; }
  void list_ports(PortLister& /*lister*/) const override {}
  void construct(void* /*stage*/) const override {}
  void construct_state(void* /*state*/) const override {}
  void declare(void* /*stage*/, Declare& /*declare*/) const override {}
  const char* check(const void* /*stage*/, const Shape* /*inputs*/) const override {
    return nullptr;
  }
  u32 output_count(const void* /*stage*/) const override { return 1; }
  Shape output_shape(const void* /*stage*/, Shape input, u32 /*port*/) const override {
    return input;
  }
  u32 planes(const void* /*stage*/, u32 /*port*/) const override { return 1; }
  u32 items(const void* /*stage*/, Shape input) const override { return input.size(); }
  Range reads(const void* /*stage*/, Part part) const override { return part.items; }
  u64 scratch_bytes(const void* /*stage*/, u32 /*size*/, Part /*part*/) const override { return 0; }
  u32 kept_size(const void* /*stage*/, u32 /*size*/) const override { return 0; }
  u32 lead_samples(const void* /*stage*/) const override { return 0; }
  void run(const void* stage, const HostTeam& team, Call& call, const Seat& seat) const override {
    static_cast<const Stage*>(stage)->serve(team, call, seat);
  }
};

// The new node takes over the connection's start, and leaves it the depth and the policy.
template <class Stage>
NetworkNode& add_raw(Network& network, Kind kind, Feed& feed, const Stage& stage, Format output) {
  static const RawCode<Stage> code;
  const char* type = kind == Kind::relay ? "Relay" : "Recut";
  NetworkNode& node = add_node(network, kind, feed.name, kind == Kind::relay ? "relay" : "window",
                               {{feed.node, feed.port, {}, feed.name, feed.line}});
  node.stage.code = &code;
  node.stage.facts.bytes = sizeof stage;
  node.stage.source.type = std::string("headrace::detail::") + type;
  node.stage.values.object.resize(sizeof stage);
  std::memcpy(node.stage.values.object.data(), &stage, sizeof stage);
  node.needs.capacities = {u32(output.size())};
  node.outputs = {std::move(output)};
  feed.node = u32(network.nodes.size() - 1);
  feed.port = 0;
  return node;
}

void add_recut(Network& network, Feed& feed) {
  const Format input = network.format_of(feed);
  if (input.varies) {
    refuse(
        feed.name,
        "a `window` needs records of one length, but these hold " + input.text() + "; leave it out",
        feed.line);
  }
  const u32 length = std::exchange(feed.options.window, 0);
  const Recut recut{network.nodes[feed.node].first_sequence, u32(input.size()), length,
                    length - std::exchange(feed.options.overlap, 0), u32(input.element.bytes)};
  NetworkNode& node = add_raw(network, Kind::recut, feed, recut, {input.element, {{length}}});
  node.stage.facts.state_bytes = sizeof(Recut::State);
  node.stage.facts.kept_element_bytes = recut.element_bytes;
  node.needs.kept_size = length;
  node.first_sequence = 0;
  // The first window without a sample of the records that are passed over.
  const u64 passed = node.resume_from - std::min(node.resume_from, recut.first_sequence);
  const u64 samples = std::min(passed, (u64{1} << 62) / std::max(recut.size, 1U)) * recut.size;
  node.resume_from = (samples + recut.hop - 1) / recut.hop;
  node.cuts.push_back({recut.first_sequence, recut.size, length, recut.hop});
}

// `reaches[a][b]` if records flow from a to b.
std::vector<std::vector<bool>> reach_of(const Network& network) {
  const u64 count = network.nodes.size();
  std::vector reaches(count, std::vector<bool>(count));
  for (u32 to = 0; to < count; ++to) {
    for (std::vector<u32> open{to}; !open.empty();) {
      const u32 at = open.back();
      open.pop_back();
      for (const Feed& feed : network.nodes[at].inputs) {
        if (!reaches[feed.node][to]) open.push_back(feed.node);
        reaches[feed.node][to] = true;
      }
    }
  }
  return reaches;
}

void number_components(Network& network) {
  for (const NetworkNode& node : network.nodes) {
    for (const Feed& feed : node.inputs) {
      const u32 from = network.nodes[feed.node].component;
      const u32 to = node.component;
      for (NetworkNode& other : network.nodes) {
        if (other.component == from) other.component = to;
      }
    }
  }
}

void check_connected(const Network& network, u32 index) {
  const NetworkNode& node = network.nodes[index];
  u32 readers = node.outputs.empty() ? 1 : 0;
  for (u32 port = 0; port < node.outputs.size(); ++port) readers += network.readers_of(index, port);
  if (readers == 0) refuse(node.name, "is not connected to anything after it; connect its output");
  if (node.supply.max_ranges == 0) return;
  const auto users = std::ranges::count(network.nodes, index, &NetworkNode::ranges_from);
  if (users != 1) {
    refuse(node.name, "`max_ranges` is for one stage with ranges, connected straight to it, but " +
                          number_text(users) + " are; leave it out");
  }
}

}  // namespace

u32 Network::readers_of(u32 node, u32 port) const {
  u32 readers = 0;
  for (const NetworkNode& reader : nodes) {
    for (const Feed& feed : reader.inputs) readers += feed.node == node && feed.port == port;
  }
  return readers;
}

void add_source(Network& network, Supply supply, std::string type) {
  if (supply.format.size() > max_samples) {
    refuse(supply.node, "a record of " + supply.format.shape.text() +
                            " samples is past the limit of " + number_text(max_samples) +
                            "; set `shape` to cut it into shorter ones");
  }
  NetworkNode& node = add_node(network, Kind::source, supply.node, std::move(type), {});
  node.outputs = {supply.format};
  node.first_sequence = supply.first_sequence;
  node.resume_from = supply.resume_from;
  node.supply = std::move(supply);
}

void add_stage(Network& network, BoundStage stage, std::vector<Feed> inputs) {
  NetworkNode& node =
      add_node(network, Kind::stage, stage.vertex.name, stage.vertex.type, std::move(inputs));
  node.stage = std::move(stage);
  size_stage(network, node);
}

void add_sink(Network& network, std::string name, std::string type, Feed input) {
  add_node(network, Kind::sink, std::move(name), std::move(type), {std::move(input)});
}

Feed prepare_feed(Network& network, Feed feed, bool alone) {
  if (feed.options.window != 0) add_recut(network, feed);
  const NetworkNode& from = network.nodes[feed.node];
  const bool drops_itself =
      alone && from.kind == Kind::source && from.supply.buffers == BufferPlace::none && !from.link;
  if (feed.is_lossy() && !drops_itself) {
    const Format format = network.format_of(feed);
    check_passable(network, feed);
    add_raw(network, Kind::relay, feed, Relay{u32(format.element.bytes)}, format);
  }
  return feed;
}

void complete(Network& network) {
  const std::vector<std::vector<bool>> reaches = reach_of(network);
  for (u32 index = 0; index < network.nodes.size(); ++index) {
    NetworkNode& node = network.nodes[index];
    check_connected(network, index);
    if (node.kind == Kind::stage) check_inputs(network, node, true);
    for (const Feed& feed : node.inputs) {
      if (feed.is_lossy() && reaches[index][feed.node]) {
        refuse(feed.name, "lies in a loop, which waits for every record; leave out its `policy`",
               feed.line);
      }
    }
    for (u32 later = index; node.is_raw() && later < network.nodes.size(); ++later) {
      const NetworkNode& other = network.nodes[later];
      node.feeds_join |=
          reaches[index][later] && (other.inputs.size() > 1 || (other.link && other.feeds_join));
    }
  }
  number_components(network);
}

// The copy takes over the connection with its options.
void add_copy_before(Network& network, u32 node) {
  const Feed feed = network.nodes[node].inputs[0];
  const Format format = network.format_of(feed);
  NetworkNode& copy = add_node(network, Kind::stage, feed.name, "copy", {feed});
  copy.is_copy = true;
  copy.component = network.nodes[node].component;
  copy.stage.code = code_of<Copy, u8>();  // only a GPU runs it, as compiled for `sample`
  copy.stage.facts = copy.stage.code->facts();
  copy.stage.source.type = "headrace::detail::Copy";
  copy.stage.sample = dtype_of(format.element);
  copy.stage.outputs = {{"out", format.element}};
  copy.needs = {{u32(format.size())}, 0, 0, u32(format.size()), {1}};
  copy.outputs = {format};
  network.nodes[node].inputs[0] = {u32(network.nodes.size() - 1), 0, {}, feed.name, feed.line};
}

}  // namespace headrace::detail
