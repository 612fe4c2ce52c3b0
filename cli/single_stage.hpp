// What the commands share that put one stage between a source and a sink.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "commands.hpp"
#include "flags.hpp"

namespace headrace::cli {

// The arguments of such a command, and the pipeline that they describe.
struct SingleStage {
  std::string type;
  std::string input_path;
  std::string output_path = "-";
  std::string report_path;
  std::optional<std::string> output_port;  // of the stage, if it has several
  bool overwrite = false;
  bool takes_camera = false;
  Settings input;
  Settings stage;
  Settings options;
  Settings ring;  // of each end that is not a file
  Settings packets;

  // If the input is a file, its node gets the settings that `for_file` returns.
  Exit run(const char* noun, const std::function<Settings(Settings)>& for_file) const;
};

// Adds INPUT, and the flags of the stage, the input, the output and the run.
std::shared_ptr<SingleStage> add_single_stage(CLI::App& command, const std::string& type,
                                              const std::string& group,
                                              const std::string& input_help);

// Lets INPUT be camera:ID.
void add_camera_flags(CLI::App& command, SingleStage& job);

}  // namespace headrace::cli
