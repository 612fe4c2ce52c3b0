// Says what an input file holds.
#pragma once

#include <headrace/value.hpp>
#include <string>

namespace headrace {

// What `headrace info` prints: the format, and a line for each part with the settings that pick it,
// whose names are in backticks. `file` has the settings of a `file` node that describe its file,
// such as `path`. Throws `InputError`.
std::string file_info(const Settings& file);

}  // namespace headrace
