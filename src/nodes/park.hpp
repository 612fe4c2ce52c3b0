// The setting `park`, which every sink has: the command that leaves the hardware safe.
#pragma once

#include "run/node_interface.hpp"

namespace headrace::detail {

ParameterInfo park_info();

// Takes the setting out of `vertex`, and returns a whole record of it, or nothing if it is not set.
// `sink` is the vertex's node. Throws `InputError`.
std::vector<u8> take_park(Graph::Vertex& vertex, const Format& format, CheckedNode& sink);

}  // namespace headrace::detail
