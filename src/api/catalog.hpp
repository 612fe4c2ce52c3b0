// The catalogue of node types, by name: the built-in stages, sources and sinks.
#pragma once

#include <functional>
#include <headrace/pipeline.hpp>
#include <string>
#include <vector>

#include "formats/file_settings.hpp"
#include "plan/code_request.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// A second stage that a node expands into, which takes the first one's output.
struct FollowUpStage {
  std::string type;
  FoundCode found;
  Settings settings;
};

// What a node makes of a record. A `file` node asks, since an array with a few long columns may
// hold traces that run down them.
enum class RecordUse : u8 { any, trace, signals, as_next_node };

// Exactly one of the first three functions is set.
struct NodeType {
  NodeTypeInfo info;
  std::function<Source(const Graph::Vertex&, const Startup&, RecordKind)> open_source;
  // The code is null if there is none for the first input's element.
  std::function<FoundCode(const Graph::Vertex&, const CodeRequest&)> find_code;
  std::function<Sink(const Graph::Vertex&)> open_sink;
  std::function<std::optional<FollowUpStage>(const Graph::Vertex&, Shape input)> find_follow_up =
      {};
  RecordUse record_use = RecordUse::any;
};

inline NodeType with_use(RecordUse use, NodeType type) {
  type.record_use = use;
  return type;
}

// Looks the vertex's type up. With a `header` setting, it is a type that compiles that header.
// Throws `InputError`.
const NodeType& node_type(const Graph::Vertex& vertex);

// What the stages make of the node's records that get them with their shape unchanged.
RecordKind record_kind_for(const Graph& graph, const std::string& node);

// Throws `InputError` if its name is taken.
void add_node_type(NodeType type);

FoundCode code_in(const CompiledStage& stage, const Element& element);
NodeType stage_type(const std::string& name, const CompiledStage& stage);

// Defined under src/api/stages/.
std::vector<NodeType> built_in_stages();
FoundCode find_copy(const Element& element, bool flags_samples);

}  // namespace headrace::detail
