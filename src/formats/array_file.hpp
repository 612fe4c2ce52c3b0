// Arrays in files. A setting names one by its path, or by a table of `FileSettings`.
#pragma once

#include <headrace/value.hpp>

#include "graph/bound_stage.hpp"

namespace headrace::detail {

// All the numbers, in C order. Throws `InputError`.
LoadedArray read_array_file(const Graph::Vertex& vertex, const Parameter& parameter,
                            const Value& setting);

// The mean of the file's frames, of up to `most` pixels. Throws `InputError`.
Value read_mean_frame(const Graph::Vertex& vertex, const Value& setting, u64 most);

}  // namespace headrace::detail
