// Sorts a pipeline's nodes and names its connections, before any type is known.
#pragma once

#include <headrace/pipeline.hpp>
#include <string>
#include <vector>

namespace headrace::detail {

// Such as "a -> b.trigger".
std::string name_of(const Graph::Edge& edge);

// Whether the connection neither drops nor rewindows.
bool keeps_every_record(const Graph::Edge& edge);

std::vector<const Graph::Edge*> edges_into(const Graph& graph, const std::string& node);

// A topological order: each node comes after those that feed it, except through a delay, and
// otherwise as early as it can. Throws `InputError`.
std::vector<const Graph::Vertex*> in_order(const Graph& graph);

}  // namespace headrace::detail
