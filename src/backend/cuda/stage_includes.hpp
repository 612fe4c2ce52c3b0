// Gives NVRTC the source of a grid's stages: Headrace's headers, generated text, users' headers and
// what those include.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/cuda/nvrtc.hpp"
#include "graph/checked_graph.hpp"

namespace headrace::detail {

struct StageIncludes {
  std::map<const CheckedNode*, std::string> types;  // each stage's name in the program
  std::vector<const StageSource*> files;            // the user's, which NVRTC reads itself
  std::vector<std::string> users_nodes;
  std::string cuda_headers_versions;
  bool has_cuda_code = false;  // the kernel must then call `place_block`: see cuda_code.hpp
};

// Adds headers and options to the program, and declarations to its text. Throws `InputError`.
StageIncludes include_stages(NvrtcInput& program, const std::vector<const CheckedNode*>& nodes);

}  // namespace headrace::detail
