// Holds the catalogue, and adds to it the stages that a program compiles in.
#include "api/catalog.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "api/launched_node.hpp"
#include "backend/cpu/stage_compiler.hpp"
#include "base/fork_lock.hpp"
#include "nodes/camera_source.hpp"
#include "nodes/csv_sink.hpp"
#include "nodes/file_source.hpp"
#include "nodes/hdf5_sink.hpp"
#include "nodes/jsonl_sink.hpp"
#include "nodes/npy_sink.hpp"
#include "nodes/park.hpp"
#include "nodes/recording_sink.hpp"
#include "nodes/shm_sink.hpp"
#include "nodes/shm_source.hpp"
#include "nodes/udp_source.hpp"
#include "nodes/user_sink.hpp"
#include "nodes/user_source.hpp"

namespace headrace {
namespace detail {
namespace {

template <class Node>
concept IsSink = requires(const Node& node) {
  { node.open("") } -> std::same_as<Sink>;
};

// Only a source that waits for its format, or sets a device up, takes the startup.
template <class Node>
Source open_source(const Graph::Vertex& vertex, [[maybe_unused]] const Startup& startup,
                   [[maybe_unused]] RecordKind record_kind) {
  Node node = bind<Node>(vertex);
  if constexpr (requires { node.record_kind; }) node.record_kind = record_kind;
  if constexpr (requires { node.open(vertex.name, startup); }) {
    return node.open(vertex.name, startup);
  } else {
    return node.open(vertex.name);
  }
}

template <class Node>
NodeType host_type(std::string name) {
  NodeType type{{std::move(name), Node::help, {}, {}, list_parameters<Node>()}, {}, {}, {}};
  if constexpr (IsSink<Node>) {
    type.open_sink = [](const Graph::Vertex& vertex) {
      return bind<Node>(vertex).open(vertex.name);
    };
    type.info.inputs = {"in"};
    type.info.parameters.push_back(park_info());
  } else {
    type.open_source = open_source<Node>;
    type.info.outputs = {"out"};
  }
  return type;
}

// A stage that takes a struct is the same for every type of sample.
Dtype sample_in(const Element& element) { return dtype_of(element).value_or(Dtype::float32); }

FoundCode build_header(const Graph::Vertex& vertex, const CodeRequest& request) {
  const std::string path = path_from(vertex, vertex.settings.at("header").text());
  return build_stage(vertex.name, vertex.type, path, sample_in(request.element));
}

struct Catalog {
  Catalog() {
    std::vector<NodeType> all = built_in_stages();
    all.insert(all.end(),
               {host_type<UserSource>("input"), host_type<UserSink>("output"),
                host_type<FileSource>("file"), host_type<CsvSink>("csv"),
                host_type<JsonlSink>("jsonl"), host_type<NpySink>("npy"),
                host_type<Hdf5Sink>("hdf5"), host_type<RecordingSink>("recording"),
                host_type<ShmSource>("shm"), host_type<ShmSink>("shm_sink"),
                host_type<CameraSource>("camera"), host_type<UdpSource>("udp"), launched_type()});
    for (const NodeType& type : all) types.emplace(type.info.name, type);
  }

  const NodeType from_header{{}, {}, build_header, {}};
  std::map<std::string, NodeType, std::less<>> types;  // never shrinks
};

// The caller must hold a `ForkLock`.
Catalog& catalog() {
  static Catalog instance;
  return instance;
}

// `any` for a type that is not known here, as that of another process may be.
RecordUse record_use_of(const Graph::Vertex& vertex) {
  const ForkLock lock;
  const auto found = catalog().types.find(vertex.type);
  const bool is_listed = found != catalog().types.end() && !vertex.settings.contains("header");
  return is_listed ? found->second.record_use : RecordUse::any;
}

}  // namespace

const NodeType& node_type(const Graph::Vertex& vertex) {
  const ForkLock lock;
  if (vertex.settings.contains("header") && !UdpSource::describes(vertex))
    return catalog().from_header;
  const auto found = catalog().types.find(vertex.type);
  if (found != catalog().types.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& [name, type] : catalog().types) names.push_back(name);
  const std::string nearest = suggestion(vertex.type, names);
  refuse(vertex.name, "`type` " + in_quotes(vertex.type) + " is not a type of node" +
                          (nearest.empty() ? "; there are " + joined(names, ", ") +
                                                 ", and a stage of your own needs its `header`"
                                           : nearest));
}

RecordKind record_kind_for(const Graph& graph, const std::string& node) {
  RecordKind kind = RecordKind::rows;
  std::set<std::string> seen{node};
  for (std::vector<std::string> open{node}; !open.empty();) {
    const std::string from = std::move(open.back());
    open.pop_back();
    for (const Graph::Edge& edge : graph.edges) {
      if (edge.from.node != from || edge.options.window != 0) continue;
      const auto to = std::ranges::find(graph.vertices, edge.to.node, &Graph::Vertex::name);
      const RecordUse use = to != graph.vertices.end() ? record_use_of(*to) : RecordUse::any;
      if (use == RecordUse::trace) return RecordKind::traces;
      if (use == RecordUse::signals) kind = RecordKind::signals;
      if (use == RecordUse::as_next_node && seen.insert(to->name).second) open.push_back(to->name);
    }
  }
  return kind;
}

FoundCode code_in(const CompiledStage& stage, const Element& element) {
  return {lasting(stage.codes[u32(sample_in(element))]),
          {stage.type, {stage.headers, stage.headers + stage.header_count}, "", ""}};
}

NodeType stage_type(const std::string& name, const CompiledStage& stage) {
  const StageCode* any =
      *std::ranges::find_if(stage.codes, [](auto* code) { return code != nullptr; });
  return {info_of(name, *any),
          {},
          [stage](const Graph::Vertex& /*vertex*/, const CodeRequest& request) {
            return code_in(stage, request.element);
          },
          {}};
}

void add_node_type(NodeType type) {
  const std::string name = type.info.name;
  const ForkLock lock;
  if (!catalog().types.emplace(name, std::move(type)).second) {
    throw InputError("there is already a type of node named " + in_quotes(name));
  }
}

bool add_stage_type(const char* name, const CompiledStage& stage) {
  add_node_type(stage_type(name, stage));
  return true;
}

}  // namespace detail

std::vector<NodeTypeInfo> node_types() {
  const detail::ForkLock lock;
  std::vector<NodeTypeInfo> list;
  for (const auto& [name, type] : detail::catalog().types) list.push_back(type.info);
  return list;
}

}  // namespace headrace
