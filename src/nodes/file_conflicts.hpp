// Refuses a pipeline whose nodes would overwrite each other's files or share one input stream.
#pragma once

#include <string>

#include "run/node_interface.hpp"

namespace headrace::detail {

// Throws `InputError` if a sink would write a file that the pipeline reads or that another sink
// writes, under whatever name, or if two nodes would read standard input. Conflicts with other runs
// and processes are found by file locks, so this also fills in `assembled.read_locks`.
void check_file_conflicts(AssembledPipeline& assembled, const std::string& pipeline_file);

// The same text for every name of a pipe, or of standard input, whose readers would take bytes from
// one another. Empty for any other file.
std::string stream_identity(const std::string& path);

}  // namespace headrace::detail
