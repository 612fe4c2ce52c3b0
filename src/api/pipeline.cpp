// `Pipeline`: checks each node, connection and process as it is added.
#include <algorithm>
#include <headrace/pipeline.hpp>
#include <utility>

#include "api/assemble.hpp"
#include "api/catalog.hpp"
#include "api/file_lines.hpp"
#include "graph/processes.hpp"
#include "tools/plan_report.hpp"

namespace headrace {
namespace {

using namespace detail;

constexpr u64 max_nodes = 256;
constexpr u64 max_connections = 1024;
constexpr u64 max_port_name = 1024;

void check_end(const Graph& graph, const Port& port) {
  if (std::ranges::count(graph.vertices, port.node, &Graph::Vertex::name) == 0) {
    std::vector<std::string> names;
    for (const Graph::Vertex& vertex : graph.vertices) names.push_back(vertex.name);
    throw InputError(in_quotes(port.node) + " is not a node of this pipeline" +
                     suggestion(port.node, names));
  }
  // A model's ports have its tensors' names, such as "onnx::Gemm_0" or "/fc/out".
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  if (port.name.empty() || port.name.size() > max_port_name ||
      std::ranges::any_of(port.name, is_control)) {
    throw InputError(in_quotes(port.name) + " cannot name a port; use from 1 to " +
                     number_text(max_port_name) + " printable characters");
  }
}

const char* problem_in(const Graph::Edge& edge) {
  const ConnectionOptions& options = edge.options;
  if (edge.from.name == "in" || edge.to.name == "out") {
    return "runs backward; connect one node's output to the next one's input";
  }
  if (options.window > max_samples) return "`window` is past the limit of 268435456 samples";
  if (options.overlap != 0 && options.overlap >= options.window) {
    return "`overlap` needs a longer `window`";
  }
  if (options.hold && (options.delay || options.depth != 0 || options.policy == Policy::drop)) {
    return "`hold` keeps only the newest record; leave out `delay`, `depth` and `policy`";
  }
  if (options.policy == Policy::latest && options.depth != 0) {
    return "keeps only the latest record; leave out `depth`";
  }
  if (options.delay && (options.policy != Policy::block || options.window != 0)) {
    return "a `delay` brings every record as it is; leave out `policy` and `window`";
  }
  if (options.delay && options.depth == 1) return "a `delay` needs a `depth` of 2 or more";
  return nullptr;
}

}  // namespace

Node Pipeline::add(const std::string& name, const std::string& type, Settings settings) {
  check_name(name, "a node");
  if (std::ranges::count(graph_.vertices, name, &Graph::Vertex::name) != 0) {
    refuse(name, "the name is taken; choose another");
  }
  if (graph_.vertices.size() == max_nodes) {
    refuse(name, "is past the limit of " + number_text(max_nodes) + " nodes");
  }
  Graph::Vertex vertex{name, type, with_own_arrays(name, std::move(settings))};
  take_processes(vertex);
  node_type(vertex);
  graph_.vertices.push_back(std::move(vertex));
  return {name, {name, "in"}, {name, "out"}};
}

Node Pipeline::add_launched(const std::string& name, LaunchFunction function, Settings settings) {
  const Node node = add(name, "launched", std::move(settings));
  graph_.vertices.back().function = std::move(function);
  return node;
}

void Pipeline::connect(const Port& from, const Port& to, ConnectionOptions options) {
  check_end(graph_, from);
  check_end(graph_, to);
  Graph::Edge edge{from, to, options};
  if (const char* problem = problem_in(edge)) refuse(name_of(edge), problem);
  if (options.hold) edge.options.policy = Policy::latest;
  if (graph_.edges.size() == max_connections) {
    refuse(name_of(edge), "is past the limit of " + number_text(max_connections) + " connections");
  }
  graph_.edges.push_back(std::move(edge));
}

void Pipeline::add_process(const std::string& name, const std::string& address) {
  check_name(name, "a process");
  const Graph::Process process{name, address};
  const std::string subject = "process " + name;
  for (const Graph::Process& other : graph_.processes) {
    if (other.name == name) refuse(subject, "the name is taken; choose another");
    if (host_and_port(other) == host_and_port(process)) {
      refuse(subject, "has the `address` of " + other.name + "; give another port");
    }
  }
  if (graph_.processes.size() == max_processes) {
    refuse(subject, "is past the limit of " + number_text(max_processes) + " processes");
  }
  host_and_port(process);
  graph_.processes.push_back(process);
}

std::string Pipeline::check(const RunOptions& options, PlanFormat format) const {
  return with_file_line(graph_, [&] {
    check_processes(graph_);
    if (!options.process.empty()) own_process(graph_, options);
    AssembledPipeline assembled = assemble(graph_, {}, options);
    Executors executors = assume_executors(options);
    const Plan plan = executors.plan(assembled.checked, options);
    return report_plan(plan, executors, format) +
           (format == PlanFormat::text ? link_streams_text(graph_) : "");
  });
}

}  // namespace headrace
