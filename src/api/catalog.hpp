// The types of node, by name.
#pragma once

#include <functional>
#include <headrace/pipeline.hpp>
#include <string>
#include <vector>

#include "run/node_interface.hpp"

namespace headrace::detail {

// A second stage that a node stands for, which takes the first one's output.
struct Sequel {
  std::string type;
  FoundCode found;
  Settings settings;
};

// Exactly one of the first three functions is set.
struct NodeType {
  NodeTypeInfo info;
  std::function<Source(const Graph::Vertex&, const Startup&)> open_source;
  // For the elements of its first input. The code is null if the stage does not take them.
  std::function<FoundCode(const Graph::Vertex&, const Element&)> find_code;
  std::function<Sink(const Graph::Vertex&)> open_sink;
  std::function<std::optional<Sequel>(const Graph::Vertex&, Shape input)> find_sequel = {};
};

// For a vertex with a `header`, one that builds it. Throws `InputError`.
const NodeType& node_type(const Graph::Vertex& vertex);

FoundCode code_in(const CompiledStage& stage, const Element& element);
NodeType stage_type(const std::string& name, const CompiledStage& stage);

// Defined under src/api/stages/.
std::vector<NodeType> built_in_stages();
FoundCode find_copy(const Element& element);

}  // namespace headrace::detail
