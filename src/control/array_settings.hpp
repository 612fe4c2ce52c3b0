// Handles the settings that name a file, in a change to a live run. A path such as "-" or
// "/dev/fd/63" means something else in each process. So the process that asks for the change reads
// an array's file itself, and gives a model's by a path that means the same everywhere.
#pragma once

#include <headrace/value.hpp>
#include <map>
#include <string>
#include <vector>

namespace headrace::detail {

class Runner;

// What a client must know of a run to read the files of a change.
struct RunFiles {
  struct Array {
    std::string node;
    std::string parameter;
    std::string columns;    // as in `Parameter`
    std::string folder;     // absolute: where the run's own relative paths start
    bool is_model = false;  // the run reads it, with any files that lie beside it
  };

  std::vector<Array> arrays;
  std::map<std::string, std::string> readers;  // the run's sources, by their `stream_identity`
};

RunFiles files_of(const Runner& runner);
Value value_of(const RunFiles& files);
// Throws `Error`.
RunFiles run_files_in(const Value& value);

// For the run's own process. Throws `InputError` if a setting names a stream that a source reads.
void check_streams_apart(const std::map<std::string, Settings>& settings_by_node,
                         const Runner& runner);

// For a client: makes the same check, and replaces each file's name with its numbers, or a model's
// with its whole path. A relative path is tried in the client's current folder, then in the run's
// folder.
void read_files(std::map<std::string, Settings>& settings_by_node, const RunFiles& files);

}  // namespace headrace::detail
