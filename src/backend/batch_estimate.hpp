// Tells whether a run that only works through files ends sooner on the CPU than a GPU can start.
#pragma once

#include <headrace/options.hpp>

#include "graph/checked_graph.hpp"

namespace headrace::detail {

bool asks_for_gpu(const Placement& placement);

// False unless the back end is `auto`, and nothing in the run asks for a GPU. `operations` are for
// each record, by a stage that the graph does not have yet.
bool ends_sooner_on_cpu(const CheckedGraph& checked, const RunOptions& options, u64 operations = 0);

}  // namespace headrace::detail
