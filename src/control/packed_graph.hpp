// Serializes a pipeline for a named run, and what it would change there.
#pragma once

#include <headrace/pipeline.hpp>
#include <headrace/rewiring.hpp>

namespace headrace::detail {

// Its folders become absolute, since the run may have another current one. The two that read throw
// `Error`.
Value value_of(const Graph& graph);
Graph graph_in(const Value& value);

Value value_of(const Rewiring& rewiring);
Rewiring rewiring_in(const Value& value);

}  // namespace headrace::detail
