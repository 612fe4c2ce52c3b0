// The windows of a `taper`, as `scipy.signal.get_window` names and defines them.
#pragma once

#include <headrace/detail/platform/compiler.hpp>
#include <string_view>
#include <vector>

namespace headrace::detail {

// `kind` is a name, and then any parameters after commas, as in "kaiser,8.6". The window is
// periodic, unless its name ends in "_symmetric". Throws `Unparsable`.
std::vector<double> window_of(std::string_view kind, u32 length);

}  // namespace headrace::detail
