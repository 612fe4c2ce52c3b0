// `headrace run` and `headrace check`, which take a pipeline file.
#include <fmt/core.h>

#include <algorithm>
#include <headrace/toml.hpp>
#include <memory>

#include "commands.hpp"
#include "compile_progress.hpp"
#include "flags.hpp"
#include "run_with_progress.hpp"

namespace headrace::cli {
namespace {

struct FileRequest {
  std::string path;
  Settings flags;
  std::string report_path;
  bool overwrite = false;
  bool dot = false;
};

bool is_built_in(const PipelineFile::Entry& node, std::string_view type) {
  return node.type == type && !node.settings.contains("header");
}

bool writes_to_stdout(const PipelineFile::Entry& node) {
  const auto path = node.settings.find("path");
  return (is_built_in(node, "csv") || is_built_in(node, "jsonl")) &&
         (path == node.settings.end() || path->second.text() == "-");
}

Exit run_file(const FileRequest& request, const PipelineFile& file) {
  for (const PipelineFile::Entry& node : file.nodes) {
    if (!is_built_in(node, "input") && !is_built_in(node, "output")) continue;
    throw InputError(fmt::format("{}:{}: {}: only a program can {} a node of type {}; use {}",
                                 request.path, node.line, node.name,
                                 node.type == "input" ? "feed" : "read", node.type,
                                 node.type == "input" ? "file" : "csv or npy"));
  }
  const std::optional<OutputLock> page = lock_report(request.report_path);
  return run_and_watch(file.pipeline, file.options,
                       {"value", std::ranges::any_of(file.nodes, writes_to_stdout), Names::as_keys,
                        request.report_path});
}

Exit check_file(const FileRequest& request, const PipelineFile& file) {
  print([&] {
    const std::jthread progress = show_compile_progress();
    return file.pipeline.check(file.options, request.dot ? PlanFormat::dot : PlanFormat::text);
  }());
  return Exit::success;
}

std::shared_ptr<FileRequest> take_file(CLI::App& command, Command& chosen,
                                       Exit (*use)(const FileRequest&, const PipelineFile&)) {
  auto request = std::make_shared<FileRequest>();
  command.add_option("FILE", request->path, "The pipeline, in TOML")->type_name("")->required();
  add_run_flags(command, request->flags);
  add_process_flags(command, request->flags);
  command
      .add_flag_callback(
          "--no-fuse", [request] { request->flags.insert_or_assign("fuse", false); },
          "Give each stage a team of its own")
      ->group("Run");
  const Command load_and_use = [request, use] {
    try {
      PipelineFile file = load_pipeline(request->path);
      file.options = run_options_from(request->flags, file.options);
      if (request->overwrite) overwrite_outputs(file.pipeline);
      return use(*request, file);
    } catch (const std::exception& error) {
      return report(error, Names::as_keys);
    }
  };
  command.callback([&chosen, load_and_use] { chosen = load_and_use; });
  return request;
}

}  // namespace

void add_run(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand("run", "Run a pipeline file");
  const auto request = take_file(command, chosen, run_file);
  add_report_flag(command, request->report_path);
  add_overwrite_flag(command, request->overwrite);
}

void add_check(CLI::App& app, Command& chosen) {
  CLI::App& command =
      *app.add_subcommand("check", "Check a pipeline file and print its plan; needs no GPU");
  const auto request = take_file(command, chosen, check_file);
  command.add_flag("--dot", request->dot, "Print the plan for Graphviz");
}

}  // namespace headrace::cli
