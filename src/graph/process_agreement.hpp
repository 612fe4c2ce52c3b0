// What the processes of a run must agree on, in a form that names a difference.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "graph/bound_stage.hpp"

namespace headrace::detail {

// Such as "setting find.height", which is "200".
using Terms = std::map<std::string, std::string>;

// The text itself if it is short, and otherwise its checksum.
std::string term_for(std::string_view text);

// The contents of a stage's arrays and headers, which the `vertex` only names.
Terms terms_of(const Graph::Vertex& vertex, const BoundStage& stage);

// The first, as in "setting find.height is 200 in ONE, but 300 in OTHER".
std::optional<std::string> difference(const Terms& one, const std::string& one_name,
                                      const Terms& other, const std::string& other_name);

}  // namespace headrace::detail
