// `Pipeline`: the nodes and connections that a run starts from, and the list of node types.
#pragma once

#include <cstdint>
#include <headrace/launch.hpp>
#include <headrace/options.hpp>
#include <headrace/value.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace headrace {

struct Port {
  std::string node;
  std::string name;
};

struct Node {
  std::string name;
  // The only input, and the only output.
  Port in;
  Port out;

  // One of several.
  Port port(std::string port_name) const { return {name, std::move(port_name)}; }
};

// What a connection does when its reader is behind.
enum class Policy : std::uint8_t {
  block,   // the writer waits
  drop,    // a record that finds the ring full is dropped, and counted
  latest,  // the reader gets the newest record; those it passes over are counted
};

struct ConnectionOptions {
  // Slots in the connection's ring. 0 leaves it to the planner.
  std::uint32_t depth = 0;
  Policy policy = Policy::block;
  // Delivers the previous record, and zeros at first. Every feedback loop needs one.
  bool delay = false;
  // Cuts the stream into records of `window` samples, each sharing `overlap` with the last.
  std::uint32_t window = 0;
  std::uint32_t overlap = 0;
  // Whether one team runs the stages at both ends. By default the planner chooses.
  std::optional<bool> fuse = {};
  // The input's newest record is used again until another comes. The node's other inputs set the
  // pace, and their records are filtered out until the first has come.
  bool hold = false;
};

namespace detail {

// A pipeline as it was described, before any check. A `line` is in its file, or 0 if unknown.
struct Graph {
  struct Vertex {
    std::string name;
    std::string type;
    Settings settings;
    std::string folder = {};  // that its relative paths start from
    std::uint32_t line = 0;
    std::vector<std::string> processes = {};
    std::optional<std::uint32_t> link_stream = {};  // if it stands for another process
    LaunchFunction function = {};                   // of a launched node
  };
  struct Edge {
    Port from;
    Port to;
    ConnectionOptions options;
    std::uint32_t line = 0;
    // In the middle of a chain, "a -> b.port -> c", the port may lie on the node's other side.
    bool from_mid_chain = false;
    bool to_mid_chain = false;
    std::string name = {};  // if it is one end of a connection between processes
  };
  struct Process {
    std::string name;
    std::string address;
    std::uint32_t line = 0;
  };

  std::vector<Vertex> vertices;
  std::vector<Edge> edges;
  std::vector<Process> processes;
  std::string file;  // that it was read from
};

struct GraphAccess;

}  // namespace detail

// `dot` is Graphviz's language.
enum class PlanFormat : std::uint8_t { text, dot };

// Nodes and their connections: a description, which any number of runs can start from. Its calls
// throw `InputError`. Settings, ports and types are checked when a run starts.
class Pipeline {
 public:
  // With the setting `header`, `type` names a stage that this file declares.
  Node add(const std::string& name, const std::string& type, Settings settings = {});
  // A node that calls the function for each record, with a CUDA stream: see
  // docs/reference/launched.md.
  Node add_launched(const std::string& name, LaunchFunction function, Settings settings = {});
  void connect(const Port& from, const Port& to, ConnectionOptions options = {});
  // Declares one of several processes, which listens at "HOST:PORT". Each node then has the setting
  // `process`: a name, or a list of those that share a stateless stage.
  void add_process(const std::string& name, const std::string& address);

  // Checks all that starting a run would, and describes the plan. It needs no GPU: without one it
  // plans for an H100, unless the back end is `Backend::cpu`. OpenCL needs its device.
  std::string check(const RunOptions& options = {}, PlanFormat format = PlanFormat::text) const;

 private:
  friend detail::GraphAccess;
  detail::Graph graph_;
};

struct ParameterInfo {
  std::string name;
  std::string form;  // such as "MIN[:MAX]"; empty for a truth value
  std::string unit;
  std::string help;
  std::string default_text;  // empty where the default is "none"
  bool live = false;
};

struct NodeTypeInfo {
  std::string name;
  std::string help;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;  // under the default settings
  std::vector<ParameterInfo> parameters;
  std::vector<Backend> backends = {};  // that a stage has; none for a source or a sink
};

// The sources, stages and sinks that are compiled into this program, by name.
std::vector<NodeTypeInfo> node_types();

// What `headrace stages` prints of it.
std::string to_text(const NodeTypeInfo& type);

}  // namespace headrace
