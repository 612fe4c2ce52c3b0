// Builds a user's header with the system's C++ compiler ($CXX, else c++), and loads it.
#pragma once

#include "graph/bound_stage.hpp"

namespace headrace::detail {

// `type` is the stage's name in the file at `path`, and `sample` what it is compiled for if it is
// generic. The shared object is cached on disk. Throws `InputError` or `Error`.
FoundCode build_stage(const std::string& node, const std::string& type, const std::string& path,
                      Dtype sample);

}  // namespace headrace::detail
