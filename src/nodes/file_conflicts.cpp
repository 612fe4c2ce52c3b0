// Compares a pipeline's files by device and inode, and locks those that it reads.
#include "nodes/file_conflicts.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "base/output_file.hpp"
#include "base/settings.hpp"
#include "formats/file_formats.hpp"
#include "nodes/file_locks.hpp"

namespace headrace::detail {
namespace {

// The same for every name of a file. One that is still to be made is known by its folder and name.
struct FileIdentity {
  dev_t device;
  ino_t inode;
  mode_t mode;
  std::string name;

  bool operator==(const FileIdentity&) const = default;
};

std::optional<FileIdentity> identify(const std::string& path, int standard) {
  struct stat status{};
  std::string name;
  if (path.empty()) return std::nullopt;
  if ((path == "-" ? fstat(standard, &status) : stat(path.c_str(), &status)) != 0) {
    // Writing to a link that leads nowhere makes the file at its end.
    constexpr u32 most_links = 40;
    std::error_code ignored;
    std::filesystem::path end = std::filesystem::absolute(path, ignored);
    for (u32 link = 0; link < most_links && is_symlink(end, ignored); ++link) {
      end = end.parent_path() / read_symlink(end, ignored);
    }
    if (stat(end.parent_path().c_str(), &status) != 0) return std::nullopt;
    name = end.filename();
  }
  return FileIdentity{status.st_dev, status.st_ino, status.st_mode, name};
}

std::vector<FileIdentity> lock_inputs(AssembledPipeline& assembled,
                                      const std::string& pipeline_file) {
  std::vector<FileIdentity> inputs;
  std::map<std::string, std::string> readers;  // by stream
  const auto add_one = [&](const std::string& node, const std::string& path, const char* remedy) {
    if (const std::string stream = stream_identity(path); !stream.empty()) {
      const std::string other = std::exchange(readers[stream], node);
      const std::string name = path == "-" ? "standard input" : in_quotes(path);
      if (!other.empty()) refuse(node, other + " reads " + name + " too; " + remedy);
    }
    // What is written to a terminal or a socket is not what is read from it.
    const std::optional<FileIdentity> file = identify(path, STDIN_FILENO);
    if (file && !S_ISCHR(file->mode) && !S_ISSOCK(file->mode)) inputs.push_back(*file);
    assembled.read_locks.push_back(std::make_shared<ReadLock>(node, path));
  };
  const auto add = [&](const std::string& node, const std::string& path, const char* remedy) {
    add_one(node, path, remedy);
    add_one(node, companion_of(path), remedy);
  };
  // Only nodes take "-" for standard input.
  add("the pipeline file", pipeline_file == "-" ? "./-" : pipeline_file, "");
  for (const auto& [index, source] : assembled.sources) {
    add(source.source_spec.node, source.path, "give one a `path`");
  }
  for (const CheckedNode& node : assembled.checked.nodes) {
    for (const std::string& path : node.stage.array_files) {
      add(node.name, path, "give the array in a file");
    }
    for (const std::string& path : node.stage.source.files) add(node.name, path, "");
  }
  return inputs;
}

}  // namespace

std::string stream_identity(const std::string& path) {
  const std::optional<FileIdentity> file = identify(path, STDIN_FILENO);
  if (!file || (path != "-" && !S_ISFIFO(file->mode))) return "";
  return std::to_string(file->device) + ":" + std::to_string(file->inode);
}

void check_file_conflicts(AssembledPipeline& assembled, const std::string& pipeline_file) {
  const std::vector<FileIdentity> inputs = lock_inputs(assembled, pipeline_file);
  std::vector<std::pair<FileIdentity, const Sink*>> outputs;
  for (const auto& [index, sink] : assembled.sinks) {
    const std::optional<FileIdentity> file = identify(sink.path, STDOUT_FILENO);
    if (!file || sink.path == "/dev/null") continue;
    for (const auto& [taken, other] : outputs) {
      if (taken != *file) continue;
      refuse(sink.node, other->node + " writes to the same `path`; give each its own");
    }
    for (const FileIdentity& input : inputs) {
      if (input != *file) continue;
      refuse(sink.node, output_name(sink.path) + " is also the input; write to another file");
    }
    outputs.emplace_back(*file, &sink);
  }
}

}  // namespace headrace::detail
