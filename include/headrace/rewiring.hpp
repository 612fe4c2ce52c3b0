// `Rewiring`: what a new pipeline would change in a run.
#pragma once

#include <string>
#include <vector>

namespace headrace {

// Nodes, by name. One that keeps its name but not its type or its shapes is removed and added.
struct Rewiring {
  std::vector<std::string> kept;
  std::vector<std::string> added;
  std::vector<std::string> removed;
};

}  // namespace headrace
