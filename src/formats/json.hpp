// Writes text as a JSON string.
#pragma once

#include <string>
#include <string_view>

namespace headrace::detail {

// The result includes its quotes. A byte that is not UTF-8 is read as Latin-1, so that different
// names stay different.
std::string json_string(std::string_view text);

}  // namespace headrace::detail
