// Checks a stage against its inputs, and works out what it gives and needs. All throw `InputError`.
#pragma once

#include "graph/checked_graph.hpp"

namespace headrace::detail {

// Sets the node's outputs, requirements and range limits.
void size_stage(const CheckedGraph& checked, CheckedNode& node);

// Checks the types and sizes of the inputs. Those behind delays are known only once the graph is
// `whole`.
void check_inputs(const CheckedGraph& checked, const CheckedNode& node, bool whole);

// Checks that a team can take the input's longest record.
void check_passable(const CheckedGraph& checked, const NodeInput& input);

// Checks that a running stage has the memory for these values, and derives its own arrays from them
// anew.
void check_change(const CheckedGraph& checked, const CheckedNode& node, StageValues& values);

}  // namespace headrace::detail
