// Makes a header with CUDA code readable for the CPU's compiler, which needs only the ports and the
// parameters of a `cuda_only` stage.
#pragma once

#include <string>

namespace headrace::detail {

// Blanks out of preprocessed text what only the GPU has: `__device__` and `__global__` functions
// and variables, aliases into CUDA's libraries, and the body of each `cuda_only` stage's function.
// All else keeps its line and column.
std::string without_cuda(std::string text);

}  // namespace headrace::detail
