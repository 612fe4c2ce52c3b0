// What a new pipeline's nodes take over from their namesakes in the running plan, which is null
// unless a run is being rewired. A source or a sink that goes on is added to `kept`.
#pragma once

#include "run/node_interface.hpp"

namespace headrace::detail {

Source keep_or_open_source(const Predecessor* running, const Graph::Vertex& vertex,
                           const std::function<Source()>& open, std::set<std::string>& kept);

// The sink is the last of `checked`'s nodes. Throws `InputError` if one that is open would have to
// change.
Sink keep_or_open_sink(const Predecessor* running, const Graph::Vertex& vertex,
                       const CheckedGraph& checked, std::vector<u8> park,
                       const std::function<Sink()>& open, std::set<std::string>& kept);

// For a stage that is about to be added to `checked`.
void keep_live_values(const Predecessor* running, BoundStage& stage, const CheckedGraph& checked,
                      const std::vector<NodeInput>& inputs);

}  // namespace headrace::detail
