// Checks a stage against its inputs, and works out what it gives and needs. All throw `InputError`.
#pragma once

#include "graph/checked_graph.hpp"

namespace headrace::detail {

// Sets the node's outputs, needs and range limits.
void size_stage(const CheckedGraph& checked, CheckedNode& node);

// Types and sizes. Those behind delays are known only once the network is `whole`.
void check_inputs(const CheckedGraph& checked, const CheckedNode& node, bool whole);

// That a team can take the feed's longest record.
void check_passable(const CheckedGraph& checked, const NodeInput& feed);

// That a running stage has room for these values. It derives its own arrays from them anew.
void check_change(const CheckedGraph& checked, const CheckedNode& node, StageValues& values);

}  // namespace headrace::detail
