// Finds a graph's side branches: the parts that lie wholly behind `drop` or `latest`.
#pragma once

#include <vector>

#include "graph/checked_graph.hpp"

namespace headrace::detail {

// Sets each node's `branch`, and the graph's count of them. Nodes that a connection joins are in
// one branch unless that connection may drop. All that is so joined to a source is branch 0, the
// main path.
void number_branches(CheckedGraph& checked);

// For each branch, whether it gets no more records once `branch` has failed. A held input keeps its
// last record, so a failure does not pass it.
std::vector<bool> branches_ended_by(const CheckedGraph& checked, u32 branch);

}  // namespace headrace::detail
