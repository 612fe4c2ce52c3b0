// Lists a run's array parameters, and reads the files that a change names for them.
#include "control/array_settings.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/array_syntax.hpp"
#include "base/input_file.hpp"
#include "base/settings.hpp"
#include "formats/array_file.hpp"
#include "nodes/file_conflicts.hpp"
#include "run/runner.hpp"

namespace headrace::detail {
namespace {

class ArrayLister final : public Declare {
 public:
  std::vector<Parameter> arrays;

 private:
  void visit(void* /*member*/, Kind kind, Dtype /*dtype*/, const Parameter& parameter) override {
    if (kind == Kind::array && !parameter.fixed) arrays.push_back(parameter);
  }
};

std::string path_in(const Value& setting) {
  if (setting.table() == nullptr) return setting.text();
  const auto found =
      std::ranges::find(*setting.table(), "path", [](auto& entry) -> auto& { return entry.first; });
  return found != setting.table()->end() ? found->second.text() : "";
}

// Calls `use(array, setting)` for each setting of an array that names a file.
template <class Changes, class Use>
void for_each_file(Changes& settings_by_node, const RunFiles& files, Use use) {
  for (const RunFiles::Array& array : files.arrays) {
    const auto settings = settings_by_node.find(array.node);
    if (settings == settings_by_node.end()) continue;
    for (auto& [key, setting] : settings->second) {
      if (canonical(key) == array.parameter && (array.is_model || names_file(setting)))
        use(array, setting);
    }
  }
}

void check_unread(const RunFiles& files, const RunFiles::Array& array, const std::string& path) {
  const auto reader = files.readers.find(stream_identity(path));
  if (reader == files.readers.end()) return;
  refuse(array.node, "`" + array.parameter + "` " + in_quotes(path) + " is what " + reader->second +
                         " reads its records from; give the " +
                         (array.is_model ? "model" : "array") + " in a file");
}

// A link is not followed, since a model's other files lie beside the link. But one under /dev or
// /proc may stand for a descriptor of this process.
std::string whole_path(const RunFiles::Array& model, const std::string& path) {
  namespace fs = std::filesystem;
  const InputFile file(model.node, path);
  if (path == "-" || !file.remaining())
    file.refuse("is a stream, which the run cannot read; give `" + model.parameter + "` a file");
  std::error_code error;
  const std::string whole = fs::absolute(path, error);
  const bool is_own = whole.starts_with("/dev/") || whole.starts_with("/proc/");
  const std::string shared = is_own ? fs::canonical(whole, error).string() : whole;
  if (error) file.refuse("has no name that the run can open; save it in a folder");
  return shared;
}

}  // namespace

RunFiles files_of(const Runner& runner) {
  RunFiles files;
  const std::shared_ptr<const RunningPlan> running = runner.current();
  for (const CheckedNode& node : running->plan().checked.nodes) {
    if (node.kind != CheckedNode::Kind::stage) continue;
    ArrayLister lister;
    std::vector<u8> object = node.stage.values.object;
    node.stage.code->declare(object.data(), lister);
    std::error_code ignored;
    const auto folder = std::filesystem::current_path(ignored) / node.stage.vertex.folder;
    for (const Parameter& parameter : lister.arrays) {
      files.arrays.push_back({node.name, parameter.name, parameter.columns, folder});
    }
    if (node.stage.source.is_generated && node.stage.vertex.type == "onnx")
      files.arrays.push_back({node.name, "model", "", folder, true});
  }
  for (const auto& [node, path] : running->host_nodes.source_paths())
    files.readers[stream_identity(path)] = node;
  files.readers.erase("");
  return files;
}

// A row of five for each array, and one of two for each reader.
Value value_of(const RunFiles& files) {
  Value::List rows;
  for (const auto& [node, parameter, columns, folder, is_model] : files.arrays) {
    rows.emplace_back(Value::List{node, parameter, columns, folder, u32{is_model}});
  }
  for (const auto& [stream, node] : files.readers) rows.emplace_back(Value::List{stream, node});
  return rows;
}

RunFiles run_files_in(const Value& value) {
  const auto items = [](const Value& list) -> const Value::List& {
    if (list.list() == nullptr) throw Error("cannot read the run's answer");
    return *list.list();
  };
  RunFiles files;
  for (const Value& item : items(value)) {
    const Value::List& row = items(item);
    if (row.size() == 2) files.readers[row[0].text()] = row[1].text();
    if (row.size() != 5) continue;
    files.arrays.push_back(
        {row[0].text(), row[1].text(), row[2].text(), row[3].text(), row[4].text() == "1"});
  }
  return files;
}

void check_streams_apart(const std::map<std::string, Settings>& settings_by_node,
                         const Runner& runner) {
  // Most changes name no file, and cost no system call.
  const auto may_name_file = [](const auto& node) {
    return std::ranges::any_of(node.second,
                               [](auto& setting) { return names_file(setting.second); });
  };
  if (std::ranges::none_of(settings_by_node, may_name_file)) return;
  const RunFiles files = files_of(runner);
  for_each_file(settings_by_node, files, [&](const RunFiles::Array& array, const Value& setting) {
    check_unread(files, array, path_from({array.node, "", {}, array.folder}, path_in(setting)));
  });
}

void read_files(std::map<std::string, Settings>& settings_by_node, const RunFiles& files) {
  for_each_file(settings_by_node, files, [&](const RunFiles::Array& array, Value& setting) {
    const std::string path = path_in(setting);
    Graph::Vertex vertex{array.node, "", {}, array.folder};
    std::error_code ignored;
    if (std::filesystem::exists(path, ignored) ||
        !std::filesystem::exists(path_from(vertex, path), ignored)) {
      vertex.folder.clear();
    }
    check_unread(files, array, path_from(vertex, path));
    if (array.is_model) {
      setting = whole_path(array, path_from(vertex, path));
      return;
    }
    const Parameter parameter{.name = array.parameter.c_str(), .columns = array.columns.c_str()};
    try {
      setting = read_array_file(vertex, parameter, setting).numbers;
    } catch (const NodeError& error) {
      refuse(array.node, "`" + array.parameter + "` " + error.details().problem);
    }
  });
}

}  // namespace headrace::detail
