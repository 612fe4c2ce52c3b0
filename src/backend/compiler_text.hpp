// Text for and from the run-time compilers, g++ and NVRTC: type names, and error messages.
#pragma once

#include <headrace/detail/stage/dtype_table.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace headrace::detail {

// As C++ spells it; "void" for none.
std::string type_name(std::optional<Dtype> dtype);

// One line from a compiler's log: its first error, led by the place in the user's own file where
// there is one.
std::string compile_error(std::string_view processor, std::string_view log);

}  // namespace headrace::detail
