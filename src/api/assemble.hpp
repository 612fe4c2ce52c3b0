// Turns a pipeline's description into a checked graph, with its sources and sinks opened.
#pragma once

#include <headrace/options.hpp>
#include <headrace/pipeline.hpp>

#include "base/settings.hpp"
#include "graph/graph_access.hpp"
#include "graph/node_order.hpp"
#include "graph/partition.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// Opens the sources and binds the stages. Throws `InputError`. Without a `startup` the graph is
// only being checked, and no source waits for another process. `options` say which processors the
// stages are for.
AssembledPipeline assemble(const Graph& graph, const Startup& startup = {},
                           const RunOptions& options = {},
                           const Predecessor* predecessor = nullptr);
// The same for one process of several. It learns the types of incoming streams from the others.
AssembledPipeline assemble(const Partition& partition, std::shared_ptr<Links> links,
                           const Startup& startup, const RunOptions& options);

}  // namespace headrace::detail
