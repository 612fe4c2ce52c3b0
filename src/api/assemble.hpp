// From a pipeline's description to its checked network.
#pragma once

#include <headrace/pipeline.hpp>

#include "base/settings.hpp"
#include "graph/node_order.hpp"
#include "graph/partition.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

struct GraphAccess {
  static Graph& of(Pipeline& pipeline) { return pipeline.graph_; }
  static const Graph& of(const Pipeline& pipeline) { return pipeline.graph_; }
};

// Opens the sources and binds the stages. Throws `InputError`. Without a `startup` the graph is
// only being checked, and no source waits for another process.
Assembly assemble(const Graph& graph, const Startup& startup = {});
// The same for one process of several. The others tell it what their streams carry.
Assembly assemble(const Partition& partition, std::shared_ptr<Links> links, const Startup& startup);

// Throws the error, led by "FILE:LINE: " if the graph was read from a file.
[[noreturn]] void throw_located(const Graph& graph, const NodeError& error);

template <class Step>
auto located(const Graph& graph, Step step) {
  try {
    return step();
  } catch (const NodeError& error) {
    throw_located(graph, error);
  }
}

}  // namespace headrace::detail
