// The statements that call a network's steps, in a row or as a loop over a table.
#pragma once

#include "model/gpu_weights.hpp"

namespace headrace::detail::model {

// A long network takes far longer to compile than a short one, and repeats itself. So its calls
// that differ only in their `place_text`s are compiled once, and a table has those numbers.
bool needs_table(u64 steps);

// The statements, one after the other.
std::string in_a_row(const std::vector<std::string>& calls);
// The same as a loop. Adds its table to the streamed weights.
std::string in_a_loop(const std::vector<std::string>& calls, GpuWeights& weights);

}  // namespace headrace::detail::model
