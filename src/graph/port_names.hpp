// Finds the port that a connection names.
#pragma once

#include <headrace/pipeline.hpp>
#include <optional>

#include "graph/bound_stage.hpp"

namespace headrace::detail {

// "in" and "out" also name a node's only input and output.
std::optional<u32> find_port(const std::vector<PortType>& ports, const std::string& name,
                             bool is_input);

// The same for one end of a connection. Throws `InputError`.
u32 port_of(const std::vector<PortType>& ports, const Graph::Edge& edge, bool is_input);

}  // namespace headrace::detail
