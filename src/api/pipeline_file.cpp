// Builds a pipeline and its run options from the parsed tree of a pipeline file.
#include <algorithm>
#include <filesystem>
#include <headrace/pipeline_file.hpp>
#include <utility>

#include "api/assemble.hpp"
#include "base/time_options.hpp"

namespace headrace {
namespace {

using namespace detail;

constexpr const char* chain_example = "\"a -> b -> c\"";

void bind_time(Binder& binder, const TimeOption& time, Duration& span) {
  binder.with_setting({time.name}, [&](const Value& value) {
    span = forever;
    try {
      if (value.text() != "forever") parse(value, {}, span);
    } catch (Unparsable& fault) {
      fault.remedy += ", or give forever";
      throw;
    }
    if (span < time.least) throw Unparsable{value.text(), time.remedy()};
  });
}

void bind_run(const Graph::Vertex& table, RunOptions& options) {
  Binder binder(table);
  binder(options.backend, {.name = "backend", .choices = "auto|cuda|cpu|opencl"});
  binder(options.mode, {.name = "mode", .choices = "resident|launch"});
  binder(options.budget, {"budget"});
  binder(options.device, {"device"});
  binder(options.fuse, {"fuse"});
  binder(options.name, {"name"});
  binder(options.process, {"process"});
  for (const TimeOption& time : time_options) bind_time(binder, time, options.*time.member);
  binder.with_setting({"cores"}, [&](const Value& value) {
    const std::string list = value.text();
    options.cores.clear();
    for (const std::string_view core : split(list, ",")) {
      parse(Value(std::string(core)), {}, options.cores.emplace_back());
    }
  });
  binder.finish();
}

// Returns `, only "KEY"` if a key looks like a misspelling of `wanted`, for an error message.
std::string misspelling(const Settings& settings, const std::string& wanted) {
  for (const auto& [key, value] : settings) {
    if (!suggestion(key, {wanted}).empty()) return ", only " + in_quotes(key);
  }
  return "";
}

class TreeReader {
 public:
  explicit TreeReader(const std::string& path) { graph().file = path; }

  PipelineFile read(const Value::Table& tree) && {
    try {
      read_parts(tree);
    } catch (const InputError& error) {
      const auto* of_node = dynamic_cast<const NodeError*>(&error);
      const u32 line = of_node != nullptr ? of_node->details().line : 0;
      throw in_file(error, graph().file, line != 0 ? line : line_);
    }
    return std::move(file_);
  }

 private:
  Graph& graph() { return GraphAccess::of(file_.pipeline); }

  void read_parts(const Value::Table& tree) {
    const Value* connections = nullptr;
    for (const auto& [key, value] : tree) {
      line_ = value.line;
      if (key == "connect") {
        connections = &value;
      } else if (key == "run") {
        bind_run({"run", "[run]", settings_in(value, "run")}, file_.options);
      } else if (key == "process") {
        read_processes(value);
      } else if (key != "node") {
        throw InputError(in_quotes(key) +
                         " is not part of a pipeline file, which has connect, [node.NAME], "
                         "[process.NAME] and [run]" +
                         suggestion(key, {"connect", "node", "process", "run"}));
      } else if (value.table() == nullptr) {
        throw InputError("give each node a table with its name, as in [node.input]");
      } else {
        for (const auto& [name, node] : *value.table()) read_node(name, node);
      }
    }
    line_ = 0;
    if (file_.nodes.empty()) throw InputError("has no node; add tables such as [node.input]");
    if (connections == nullptr) {
      throw InputError(std::string("connects nothing; begin it with connect = [") + chain_example +
                       "]");
    }
    if (connections->list() == nullptr) return read_connection(*connections);
    for (const Value& connection : *connections->list()) read_connection(connection);
  }

  static Settings settings_in(const Value& value, const std::string& table) {
    if (value.table() == nullptr) {
      throw InputError(in_quotes(table) + " is not a table; begin each with a line such as " +
                       (table == "run" ? "[run]" : "[node.input]"));
    }
    Settings settings(value.table()->begin(), value.table()->end());
    if (const auto stray = settings.find("connect"); stray != settings.end()) {
      refuse(table, "`connect` has landed in this table; move it above the file's first [table]",
             stray->second.line);
    }
    return settings;
  }

  void read_processes(const Value& processes) {
    const auto require_table = [&](const Value& value) -> const Value::Table& {
      line_ = value.line;
      if (value.table() != nullptr) return *value.table();
      throw InputError("give each process a table with its name, as in [process.front]");
    };
    for (const auto& [name, table] : require_table(processes)) {
      require_table(table);
      check_name(name, "a process");
      const Graph::Vertex entry{"process " + name, "a process", settings_in(table, name)};
      std::string address;
      Binder binder(entry);
      binder(address, {"address"});
      binder.finish();
      if (address.empty()) refuse(entry.name, "has no `address`; give one such as 127.0.0.1:7001");
      file_.pipeline.add_process(name, address);
      graph().processes.back().line = line_;
    }
    // An MPI rank is an index into the processes, in the order of the file.
    std::ranges::stable_sort(graph().processes, {}, &Graph::Process::line);
  }

  void read_node(const std::string& name, const Value& node) {
    line_ = node.line;
    check_name(name, "a node");
    Settings settings = with_own_arrays(name, settings_in(node, name));
    const auto type = settings.extract("type");
    if (type.empty()) {
      refuse(name, "has no `type`" + misspelling(settings, "type") +
                       "; add one such as type = \"file\", from those that headrace stages lists");
    }
    try {
      file_.pipeline.add(name, type.mapped().text(), settings);
    } catch (const NodeError&) {
      line_ = type.mapped().line;
      throw;
    }
    Graph::Vertex& vertex = graph().vertices.back();
    vertex.folder = std::filesystem::path(graph().file).parent_path();
    vertex.line = node.line;
    file_.nodes.push_back({name, vertex.type, std::move(settings), node.line});
  }

  void read_connection(const Value& connection) {
    line_ = connection.line;
    if (connection.table() != nullptr) return read_detailed(*connection.table());
    const std::string text = connection.text();
    std::vector<std::string_view> chain;
    for (std::size_t from = 0; from <= text.size();) {
      const std::size_t arrow = std::min(text.find("->", from), text.size());
      chain.push_back(trimmed(std::string_view(text).substr(from, arrow - from)));
      from = arrow + 2;
    }
    if (chain.size() < 2 || connection.list() != nullptr) {
      throw InputError(in_quotes(text) + " is not a connection; join nodes with - and >, as in " +
                       chain_example);
    }
    for (std::size_t i = 1; i < chain.size(); ++i) {
      Port from = port_named(chain[i - 1], "out");
      Port to = port_named(chain[i], "in");
      const bool from_mid_chain = i > 1;
      const bool to_mid_chain = i + 1 < chain.size();
      if (from_mid_chain && from.name == "in") from.name = "out";
      if (to_mid_chain && to.name == "out") to.name = "in";
      Graph::Edge& edge = connect(from, to, {});
      edge.from_mid_chain = from_mid_chain;
      edge.to_mid_chain = to_mid_chain;
    }
  }

  void read_detailed(const Value::Table& table) {
    const Graph::Vertex entry{"connect", "a connection", {table.begin(), table.end()}};
    std::string from;
    std::string to;
    ConnectionOptions options;
    Binder binder(entry);
    binder(from, {"from"});
    binder(to, {"to"});
    binder(options.depth, {.name = "depth", .min = 1});
    binder(options.policy, {.name = "policy", .choices = "block|drop|latest"});
    binder(options.delay, {"delay"});
    binder(options.hold, {"hold"});
    binder(options.window, {.name = "window", .min = 1});
    binder(options.overlap, {"overlap"});
    binder.with_setting({"fuse"},
                        [&](const Value& value) { parse(value, {}, options.fuse.emplace()); });
    binder.finish();
    if (from.empty() || to.empty()) {
      refuse("connect", R"(a table needs both ends, as in { from = "a", to = "b" })");
    }
    connect(port_named(trimmed(from), "out"), port_named(trimmed(to), "in"), options);
  }

  // A node's name has no dot, but a port's may.
  static Port port_named(std::string_view text, const char* only_port) {
    const std::size_t dot = text.find('.');
    const std::string_view node = text.substr(0, dot);
    const std::string_view port = dot == std::string_view::npos ? only_port : text.substr(dot + 1);
    if (node.empty() || port.empty() || node.find_first_of(" ,>") != std::string_view::npos) {
      throw InputError(in_quotes(text) + " is not NODE or NODE.PORT; name one at each end, as in " +
                       chain_example);
    }
    return {std::string(node), std::string(port)};
  }

  Graph::Edge& connect(const Port& from, const Port& to, const ConnectionOptions& options) {
    file_.pipeline.connect(from, to, options);
    graph().edges.back().line = line_;
    return graph().edges.back();
  }

  PipelineFile file_;
  u32 line_ = 0;  // of what is being read
};

}  // namespace

PipelineFile pipeline_from(const Value::Table& tree, const std::string& path) {
  return TreeReader(path).read(tree);
}

RunOptions run_options_from(const Settings& settings, RunOptions base) {
  try {
    bind_run({"run", "a run", settings}, base);
  } catch (const NodeError& error) {
    throw InputError(error.details().problem, "", error.setting());
  }
  return base;
}

}  // namespace headrace
