// Says what a file holds, for `headrace info`.
#pragma once

#include <string>

#include "formats/file_settings.hpp"

namespace headrace::detail {

// A line for the format, and one for each part with the settings that pick it, in backticks. Throws
// `InputError`.
std::string describe_contents(const std::string& node, const FileSettings& settings);

}  // namespace headrace::detail
