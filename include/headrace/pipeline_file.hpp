// Pipeline files, as trees of values. docs/reference/pipelines.md gives the format.
#pragma once

#include <cstdint>
#include <headrace/options.hpp>
#include <headrace/pipeline.hpp>
#include <headrace/value.hpp>
#include <string>
#include <vector>

namespace headrace {

struct PipelineFile {
  struct Entry {
    std::string name;
    std::string type;
    Settings settings;
    std::uint32_t line = 0;
  };

  Pipeline pipeline;
  RunOptions options;        // as its `run` table sets them
  std::vector<Entry> nodes;  // in the file's order
};

// Builds what a parsed file describes. Relative paths start from the folder of `path`, which is not
// opened. Its errors, and those of checking or starting the pipeline, are `InputError`s that begin
// with "PATH:LINE: ".
PipelineFile pipeline_from(const Value::Table& tree, const std::string& path);

// `base`, changed by settings that are written as in a `run` table. Throws `InputError`.
RunOptions run_options_from(const Settings& settings, RunOptions base = {});

}  // namespace headrace
