// Finds the connections that lead between processes, and keeps this process's nodes.
#include "graph/partition.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/settings.hpp"
#include "graph/node_order.hpp"
#include "graph/processes.hpp"

namespace headrace::detail {
namespace {

bool is_among(u32 process, const std::vector<u32>& processes) {
  return std::ranges::count(processes, process) != 0;
}

class Partitioner {
 public:
  Partitioner(const Graph& whole, u32 self) : whole_(whole), order_(in_order(whole)) {
    part_.processes = whole.processes;
    part_.self = self;
    part_.graph.file = whole.file;
    for (const Graph::Vertex& vertex : whole.vertices) {
      places_[vertex.name] = {processes_of(whole, vertex.name), edges_into(whole, vertex.name), {}};
    }
    for (const Graph::Edge& edge : whole.edges) places_[edge.from.node].out.push_back(&edge);
  }

  Partition cut() && {
    for (const Graph::Vertex* vertex : order_) find_link_streams(*vertex);
    for (u32 link_stream = 0; link_stream < carried_.size(); ++link_stream)
      look_downstream(link_stream);
    for (const Graph::Vertex* vertex : order_) {
      if (is_among(part_.self, places_[vertex->name].processes)) keep(*vertex);
    }
    find_side_processes();
    write_fingerprint();
    return std::move(part_);
  }

 private:
  using Edges = std::vector<const Graph::Edge*>;

  struct Place {
    std::vector<u32> processes;
    Edges in;
    Edges out;
  };

  void find_link_streams(const Graph::Vertex& vertex) {
    const Place& from = places_[vertex.name];
    for (const Graph::Edge* edge : from.out) {
      const std::vector<u32>& receivers = places_[edge->to.node].processes;
      if (receivers == from.processes) continue;
      const auto shared = std::ranges::find_if(carried_, [&](const Edges& edges) {
        const Graph::Edge& other = *edges[0];
        return other.from.node == vertex.name && other.from.name == edge->from.name &&
               other.from_mid_chain == edge->from_mid_chain && keeps_every_record(other) &&
               keeps_every_record(*edge) && places_[other.to.node].processes == receivers;
      });
      link_stream_of_[edge] = u32(shared - carried_.begin());
      if (shared != carried_.end()) {
        shared->push_back(edge);
      } else {
        carried_.push_back({edge});
        part_.link_streams.push_back({name_of(*edge), from.processes, receivers});
      }
    }
  }

  void look_downstream(u32 index) {
    LinkStream& link_stream = part_.link_streams[index];
    std::set<std::string> seen;
    for (Edges open = carried_[index]; !open.empty();) {
      const std::string& node = open.back()->to.node;
      const bool is_held = open.back()->options.hold;
      open.pop_back();
      if (is_held || !seen.insert(node).second) continue;
      link_stream.feeds_join |=
          std::ranges::count_if(places_[node].in, [](auto* in) { return !in->options.hold; }) > 1;
      for (const Graph::Edge* edge : places_[node].out) {
        open.push_back(edge);
        if (!link_stream_of_.contains(edge) || !is_among(part_.self, link_stream.senders)) continue;
        part_.link_streams[link_stream_of_[edge]].follows_own = true;
      }
    }
    if (link_stream.senders == std::vector{part_.self}) link_stream.returns_as = ways_back(index);
  }

  void find_side_processes() {
    part_.is_aside.assign(whole_.processes.size(), true);
    const auto rule_out = [&](const std::vector<u32>& processes) {
      for (const u32 process : processes) part_.is_aside[process] = false;
    };
    for (const auto& [name, place] : places_) {
      if (place.in.empty()) rule_out(place.processes);
    }
    for (u32 index = 0; index < carried_.size(); ++index) {
      const LinkStream& link_stream = part_.link_streams[index];
      rule_out(link_stream.senders);
      if (carried_[index][0]->options.policy == Policy::block ||
          link_stream.senders.size() + link_stream.receivers.size() > 2) {
        rule_out(link_stream.receivers);
      }
    }
  }

  // The link streams by which this one's results return. Empty unless each path from it leads back
  // to this process, and past nothing that joins, drops or rewindows.
  std::vector<u32> ways_back(u32 index) {
    std::vector<u32> ways;
    if (carried_[index][0]->options.policy != Policy::block) return {};
    for (Edges open = carried_[index]; !open.empty();) {
      const Graph::Edge* edge = open.back();
      open.pop_back();
      const Place& place = places_[edge->to.node];
      if (place.processes == std::vector{part_.self}) {
        ways.push_back(link_stream_of_.at(edge));
        continue;
      }
      if (place.in.size() != 1 || place.out.empty() ||
          !std::ranges::all_of(place.out, [](auto* out) { return keeps_every_record(*out); })) {
        return {};
      }
      open.insert(open.end(), place.out.begin(), place.out.end());
    }
    return ways;
  }

  // The sender rewindows if it has every record, and otherwise the receiver does. Both ends may
  // drop: the sender what the link has no room for, and the receiver what its reader is too slow
  // for.
  ConnectionOptions options_at(const Graph::Edge& edge, bool is_sender) {
    const LinkStream& link_stream = part_.link_streams[link_stream_of_[&edge]];
    const bool is_merged = link_stream.senders.size() > 1;
    ConnectionOptions options = edge.options;
    options.fuse.reset();
    options.hold &= !is_sender;
    if (is_sender == is_merged) options.window = options.overlap = 0;
    if (is_sender ? is_merged : link_stream.receivers.size() > 1) options.policy = Policy::block;
    return options;
  }

  std::string add_end(u32 link_stream, const char* what) {
    std::string name = part_.link_streams[link_stream].name + " (" + what + ")";
    if (std::ranges::count(part_.graph.vertices, name, &Graph::Vertex::name) == 0) {
      part_.graph.vertices.push_back({.name = name,
                                      .type = "link",
                                      .settings = {},
                                      .line = carried_[link_stream][0]->line,
                                      .link_stream = link_stream});
    }
    return name;
  }

  void keep(const Graph::Vertex& vertex) {
    for (const Graph::Edge* edge : places_[vertex.name].in) {
      Graph::Edge& kept = part_.graph.edges.emplace_back(*edge);
      if (!link_stream_of_.contains(edge)) continue;
      kept.name = name_of(*edge);
      kept.from = {add_end(link_stream_of_[edge], "received"), "out"};
      kept.from_mid_chain = false;
      kept.options = options_at(*edge, false);
    }
    part_.graph.vertices.push_back(vertex);
    for (const Graph::Edge* edge : places_[vertex.name].out) {
      if (!link_stream_of_.contains(edge) || carried_[link_stream_of_[edge]][0] != edge) continue;
      Graph::Edge& kept = part_.graph.edges.emplace_back(*edge);
      kept.name = name_of(*edge);
      kept.to = {add_end(link_stream_of_[edge], "sent"), "in"};
      kept.to_mid_chain = false;
      kept.options = options_at(*edge, true);
    }
  }

  // Processes and link streams go by number, so the order counts too.
  void write_fingerprint() {
    Fingerprint& fingerprint = part_.fingerprint;
    std::vector<std::string> names;
    for (const Graph::Process& process : whole_.processes) names.push_back(process.name);
    fingerprint["the list of processes"] = text_or_checksum(joined(names, ", "));
    std::string order;
    for (const Graph::Vertex* vertex : order_) {
      const Place& place = places_[vertex->name];
      std::vector<std::string> hosts;
      for (const u32 process : place.processes) hosts.push_back(names[process]);
      std::ranges::sort(hosts);
      fingerprint["node " + vertex->name] = vertex->type + " on " + joined(hosts, "+");
      order += vertex->name + "\n";
      for (const auto& [key, value] : vertex->settings) {
        if (hosts.size() == 1) break;
        fingerprint["setting " + vertex->name + "." + canonical(key)] =
            text_or_checksum(value.text());
      }
      for (const Graph::Edge* edge : place.out) {
        const ConnectionOptions& options = edge->options;
        constexpr std::array policies{"block", "drop", "latest"};
        fingerprint["connection " + name_of(*edge)] =
            (options.hold ? "hold" : policies.at(u32(options.policy))) +
            (" with window " + number_text(options.window)) + " and overlap " +
            number_text(options.overlap);
        order += name_of(*edge) + "\n";
      }
    }
    fingerprint["the order of nodes and connections"] = text_or_checksum(order);
  }

  const Graph& whole_;
  std::vector<const Graph::Vertex*> order_;
  std::map<std::string, Place> places_;
  std::map<const Graph::Edge*, u32> link_stream_of_;
  std::vector<Edges> carried_;  // by link stream
  Partition part_;
};

}  // namespace

bool Partition::comes_back(u32 link_stream) const {
  return link_streams[link_stream].follows_own || is_among(self, link_streams[link_stream].senders);
}

bool Partition::sends_to_self() const {
  return std::ranges::any_of(link_streams, [&](const LinkStream& link_stream) {
    return is_among(self, link_stream.senders) && is_among(self, link_stream.receivers);
  });
}

Partition partition(const Graph& graph, u32 self) {
  Partition part = Partitioner(graph, self).cut();
  part.whole = graph;
  return part;
}

}  // namespace headrace::detail
