#pragma once

#include <string>

#include "run/node_interface.hpp"

namespace headrace::detail {

// Throws `InputError` if a sink would write a file that the pipeline reads or that another sink
// writes, under whatever name, or if two nodes would read standard input. What other runs and
// processes do is for the locks to find, so it fills in `read_locks`.
void keep_files_apart(Assembly& assembly, const std::string& pipeline_file);

// The same text for every name of a pipe, or of standard input, whose readers would take bytes from
// one another. Empty for any other file.
std::string stream_identity(const std::string& path);

}  // namespace headrace::detail
