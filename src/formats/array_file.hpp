// Loads a stage's array parameter from a file. The setting is a path, or a table of `FileSettings`.
#pragma once

#include <headrace/value.hpp>

#include "graph/bound_stage.hpp"

namespace headrace::detail {

// All the numbers, in C order and in the file's own type. Throws `InputError`.
LoadedArray read_array_file(const Graph::Vertex& vertex, const Parameter& parameter,
                            const Value& setting);

// The mean of the file's frames, of up to `most` pixels. Throws `InputError`.
Value read_mean_frame(const Graph::Vertex& vertex, const Value& setting, u64 most);

}  // namespace headrace::detail
