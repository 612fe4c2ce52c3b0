// Finds the windows of a Shack-Hartmann sensor in a reference frame.
#pragma once

#include <headrace/value.hpp>

namespace headrace {

// Finds the grid of spots in a Shack-Hartmann frame, and gives a row of x, y, width and height for
// each lit one, as the parameter `windows` takes them. `reference` is a frame with its `columns`,
// or a file, named as for any array; a stack of frames is averaged. The settings are `min_light`
// and `size`. Throws `InputError`.
Value find_windows(const Value& reference, const Settings& settings = {});

}  // namespace headrace
