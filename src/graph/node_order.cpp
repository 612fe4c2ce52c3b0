// Sorts the nodes topologically, and refuses a loop that has no delay.
#include "graph/node_order.hpp"

#include <algorithm>
#include <set>

#include "base/settings.hpp"

namespace headrace::detail {

std::string name_of(const Graph::Edge& edge) {
  if (!edge.name.empty()) return edge.name;
  return edge.from.node + (edge.from.name == "out" ? "" : "." + edge.from.name) + " -> " +
         edge.to.node + (edge.to.name == "in" ? "" : "." + edge.to.name);
}

bool keeps_every_record(const Graph::Edge& edge) {
  return edge.options.policy == Policy::block && edge.options.window == 0;
}

std::vector<const Graph::Edge*> edges_into(const Graph& graph, const std::string& node) {
  std::vector<const Graph::Edge*> edges;
  for (const Graph::Edge& edge : graph.edges) {
    if (edge.to.node == node) edges.push_back(&edge);
  }
  return edges;
}

std::vector<const Graph::Vertex*> in_order(const Graph& graph) {
  if (graph.vertices.empty()) throw InputError("the pipeline has no node; add a source and a sink");
  std::set<std::string> placed;
  // An edge from a node that must come first, and has not.
  const auto blocker = [&](const std::string& node) -> const Graph::Edge* {
    for (const Graph::Edge* edge : edges_into(graph, node)) {
      if (!edge->options.delay && !placed.contains(edge->from.node)) return edge;
    }
    return nullptr;
  };
  std::vector<const Graph::Vertex*> order;
  for (const Graph::Vertex& vertex : graph.vertices) order.push_back(&vertex);
  for (auto place = order.begin(); place != order.end(); ++place) {
    const auto next =
        std::find_if(place, order.end(), [&](auto* vertex) { return !blocker(vertex->name); });
    if (next == order.end()) {
      // Going back along blocking edges ends up going round the loop.
      const Graph::Edge* edge = blocker((*place)->name);
      for (u64 step = 0; step < order.size(); ++step) edge = blocker(edge->from.node);
      refuse(name_of(*edge), "lies in a loop; set `delay` on the connection that leads back",
             edge->line);
    }
    std::rotate(place, next, next + 1);
    placed.insert((*place)->name);
  }
  return order;
}

}  // namespace headrace::detail
