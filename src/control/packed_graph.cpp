// Turns a graph into lists of values, and builds it again by the calls that check a user's.
#include "control/packed_graph.hpp"

#include <filesystem>
#include <headrace/error.hpp>

#include "backend/gpu_arrays.hpp"
#include "base/text.hpp"
#include "graph/graph_access.hpp"

namespace headrace::detail {
namespace {

[[noreturn]] void refuse_message() { throw Error("cannot read the other side's message"); }

// Of any length if `count` is 0.
const Value::List& items_of(const Value& value, u64 count = 0) {
  if (value.list() == nullptr || (count != 0 && value.list()->size() != count)) refuse_message();
  return *value.list();
}

u32 number_of(const Value& value, u32 most = ~0U) {
  const std::optional<u32> number = to_number<u32>(value.text());
  if (!number || *number > most) refuse_message();
  return *number;
}

Value row_of_edge(const Graph::Edge& edge) {
  const ConnectionOptions& options = edge.options;
  return Value::List{edge.from.node,
                     edge.from.name,
                     edge.to.node,
                     edge.to.name,
                     options.depth,
                     u32(options.policy),
                     u32{options.delay},
                     options.window,
                     options.overlap,
                     options.fuse ? u32{*options.fuse} : 2,
                     u32{options.hold},
                     edge.line,
                     u32{edge.from_mid_chain},
                     u32{edge.to_mid_chain}};
}

}  // namespace

Value value_of(const Graph& graph) {
  Value::List vertices;
  for (const Graph::Vertex& vertex : graph.vertices) {
    const Settings settings = on_host(vertex.name, vertex.settings);
    Value::Table lines;
    for (const auto& [name, value] : vertex.settings) lines.emplace_back(name, value.line);
    vertices.emplace_back(
        Value::List{vertex.name, vertex.type, Value::Table(settings.begin(), settings.end()), lines,
                    (std::filesystem::current_path() / vertex.folder).string(), vertex.line});
  }
  Value::List edges;
  for (const Graph::Edge& edge : graph.edges) edges.push_back(row_of_edge(edge));
  return Value::List{graph.file, vertices, edges};
}

Graph graph_in(const Value& value) {
  const Value::List& parts = items_of(value, 3);
  Pipeline pipeline;
  Graph& graph = GraphAccess::of(pipeline);
  graph.file = parts[0].text();
  for (const Value& item : items_of(parts[1])) {
    const Value::List& row = items_of(item, 6);
    if (row[2].table() == nullptr || row[3].table() == nullptr) refuse_message();
    Settings settings(row[2].table()->begin(), row[2].table()->end());
    for (const auto& [name, line] : *row[3].table()) {
      if (settings.contains(name)) settings.at(name).line = number_of(line);
    }
    pipeline.add(row[0].text(), row[1].text(), std::move(settings));
    graph.vertices.back().folder = row[4].text();
    graph.vertices.back().line = number_of(row[5]);
  }
  for (const Value& item : items_of(parts[2])) {
    const Value::List& row = items_of(item, 14);
    const u32 fuse = number_of(row[9], 2);
    pipeline.connect(
        {row[0].text(), row[1].text()}, {row[2].text(), row[3].text()},
        {number_of(row[4]), Policy(number_of(row[5], u32(Policy::latest))),
         number_of(row[6], 1) != 0, number_of(row[7]), number_of(row[8]),
         fuse == 2 ? std::nullopt : std::optional(fuse != 0), number_of(row[10], 1) != 0});
    Graph::Edge& edge = graph.edges.back();
    edge.line = number_of(row[11]);
    edge.from_mid_chain = number_of(row[12], 1) != 0;
    edge.to_mid_chain = number_of(row[13], 1) != 0;
  }
  return graph;
}

Value value_of(const Rewiring& rewiring) {
  Value::List lists;
  for (const auto* names : {&rewiring.kept, &rewiring.added, &rewiring.removed})
    lists.emplace_back(Value::List(names->begin(), names->end()));
  return lists;
}

Rewiring rewiring_in(const Value& value) {
  Rewiring rewiring;
  auto list = items_of(value, 3).begin();
  for (auto* names : {&rewiring.kept, &rewiring.added, &rewiring.removed}) {
    for (const Value& name : items_of(*list++)) names->push_back(name.text());
  }
  return rewiring;
}

}  // namespace headrace::detail
