// The fingerprint of what the processes of a run must agree on, in a form that can name a
// difference.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "graph/bound_stage.hpp"

namespace headrace::detail {

// Maps a subject, such as "setting find.height", to its value, such as "200".
using Fingerprint = std::map<std::string, std::string>;

// The text itself if it is short, and otherwise its checksum.
std::string text_or_checksum(std::string_view text);

// The contents of a stage's arrays and headers, which the `vertex` only names.
Fingerprint fingerprint_of(const Graph::Vertex& vertex, const BoundStage& stage);

// The first difference, as in "setting find.height is 200 in ONE, but 300 in OTHER".
std::optional<std::string> difference(const Fingerprint& one, const std::string& one_name,
                                      const Fingerprint& other, const std::string& other_name);

}  // namespace headrace::detail
