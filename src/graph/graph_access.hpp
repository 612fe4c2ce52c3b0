// Lets the library reach a `Pipeline`'s private graph.
#pragma once

#include <headrace/pipeline.hpp>

namespace headrace::detail {

struct GraphAccess {
  static Graph& of(Pipeline& pipeline) { return pipeline.graph_; }
  static const Graph& of(const Pipeline& pipeline) { return pipeline.graph_; }
};

}  // namespace headrace::detail
