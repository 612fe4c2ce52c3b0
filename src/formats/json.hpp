#pragma once

#include <string>
#include <string_view>

namespace headrace::detail {

// In quotes. A byte that is not UTF-8 is taken for Latin-1, so that different names stay different.
std::string json_string(std::string_view text);

}  // namespace headrace::detail
