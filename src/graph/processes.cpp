// Checks which process runs each node, and finds out which process this one is.
#include "graph/processes.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/settings.hpp"
#include "graph/node_order.hpp"

namespace headrace::detail {
namespace {

u32 process_named(const Graph& graph, const std::string& name, const std::string& subject) {
  std::vector<std::string> names;
  for (const Graph::Process& process : graph.processes) names.push_back(process.name);
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return u32(found - names.begin());
  const std::string problem =
      "`process` " + in_quotes(name) + " is not in this pipeline, which has " +
      (names.empty() ? "none; add a table such as [process.front] with its `address`"
                     : joined(names, ", ") + suggestion(name, names));
  if (subject.empty()) throw InputError(problem);
  refuse(subject, problem);
}

const Graph::Vertex& vertex_named(const Graph& graph, const std::string& node) {
  return *std::ranges::find(graph.vertices, node, &Graph::Vertex::name);
}

void check_sharable(const Graph& graph, const Graph::Vertex& vertex) {
  if (edges_into(graph, vertex.name).size() == 1 &&
      std::ranges::any_of(graph.edges, [&](auto& edge) { return edge.from.node == vertex.name; })) {
    return;
  }
  refuse(vertex.name,
         "only a stage with one input and an output can be shared; give one `process`");
}

void check_process_boundary(const Graph& graph, const Graph::Edge& edge) {
  const std::vector<u32> from = processes_of(graph, edge.from.node);
  const std::vector<u32> to = processes_of(graph, edge.to.node);
  const ConnectionOptions& options = edge.options;
  const char* fault = nullptr;
  if (from.size() > 1 && to.size() > 1) {
    if (from != to) fault = "joins stages that different processes share; give both the same list";
    if (!keeps_every_record(edge)) {
      fault =
          "lies between shared stages, which see only some records; leave out `policy` and "
          "`window`";
    }
  }
  if (from != to && options.delay) fault = "is a `delay` between processes; keep a loop in one";
  if (from != to && options.fuse == true) fault = "leads to another process; leave out `fuse`";
  if (fault != nullptr) refuse(name_of(edge), fault, edge.line);
}

// Open MPI sets the first pair, and MPICH and its kin the second.
std::optional<std::pair<u32, u32>> rank_and_size() {
  for (const std::string prefix : {"OMPI_COMM_WORLD_", "PMI_"}) {
    const char* rank = secure_getenv((prefix + "RANK").c_str());
    const char* size = secure_getenv((prefix + "SIZE").c_str());
    if (rank == nullptr || size == nullptr) continue;
    return std::pair(to_number<u32>(rank).value_or(~0U), to_number<u32>(size).value_or(0));
  }
  return {};
}

}  // namespace

std::pair<std::string, std::string> host_and_port(const Graph::Process& process) {
  const std::string& address = process.address;
  const std::size_t colon = std::min(address.rfind(':'), address.size());
  std::string host = address.substr(0, colon);
  const bool is_in_brackets = host.starts_with('[') && host.ends_with(']');
  if (is_in_brackets) host = host.substr(1, host.size() - 2);
  const auto is_plain = [&](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' ||
           (is_in_brackets && (c == ':' || c == '%'));
  };
  const u16 port = to_number<u16>(address.substr(std::min(colon + 1, address.size()))).value_or(0);
  if (host.empty() || host.size() > 255 || !std::ranges::all_of(host, is_plain) || port == 0) {
    refuse("process " + process.name,
           "`address` " + in_quotes(address) + " is not HOST:PORT; give one such as 127.0.0.1:7001",
           process.line);
  }
  return {host, number_text(port)};
}

void take_processes(Graph::Vertex& vertex) {
  const auto setting = vertex.settings.extract("process");
  if (setting.empty()) return;
  const std::string list = setting.mapped().text();
  for (const std::string_view name : split(list, ",")) vertex.processes.emplace_back(trimmed(name));
}

std::vector<u32> processes_of(const Graph& graph, const std::string& node) {
  std::vector<u32> numbers;
  for (const std::string& name : vertex_named(graph, node).processes) {
    numbers.push_back(process_named(graph, name, node));
  }
  std::ranges::sort(numbers);
  if (std::ranges::adjacent_find(numbers) != numbers.end()) {
    refuse(node, "`process` names one twice; list each once");
  }
  return numbers;
}

void check_processes(const Graph& graph) {
  std::vector<bool> is_used(graph.processes.size());
  for (const Graph::Vertex& vertex : graph.vertices) {
    const std::vector<u32> processes = processes_of(graph, vertex.name);
    if (processes.empty() && !graph.processes.empty()) {
      refuse(vertex.name, "has no `process`; give one, such as " + graph.processes[0].name);
    }
    if (processes.size() > 1) check_sharable(graph, vertex);
    for (const u32 process : processes) is_used[process] = true;
  }
  for (u32 index = 0; index < is_used.size(); ++index) {
    const Graph::Process& process = graph.processes[index];
    if (is_used[index]) continue;
    refuse("process " + process.name, "runs no node; give it one, or leave it out", process.line);
  }
  for (const Graph::Edge& edge : graph.edges) check_process_boundary(graph, edge);
}

std::optional<u32> own_process(const Graph& graph, const RunOptions& options) {
  if (!options.process.empty()) return process_named(graph, options.process, "");
  const auto launched = rank_and_size();
  if (graph.processes.empty() || !launched || launched->second == 1) return {};
  const auto [rank, size] = *launched;
  if (size == graph.processes.size() && rank < size) return rank;
  throw InputError("mpirun has started " + number_text(size) + " processes, but the pipeline has " +
                   number_text(graph.processes.size()) + "; give that as -n");
}

std::string link_streams_text(const Graph& graph) {
  std::string text;
  for (const Graph::Edge& edge : graph.edges) {
    if (processes_of(graph, edge.from.node) == processes_of(graph, edge.to.node)) continue;
    text += name_of(edge) + ": from " +
            joined(vertex_named(graph, edge.from.node).processes, ", ") + " to " +
            joined(vertex_named(graph, edge.to.node).processes, ", ") + "\n";
  }
  return text.empty() ? "" : "\nBETWEEN PROCESSES\n" + text;
}

}  // namespace headrace::detail
