// The sink that the user's own code reads from.
#pragma once

#include <string>

#include "run/node_interface.hpp"

namespace headrace::detail {

// The node type `output`.
struct UserSink {
  static constexpr const char* help = "Hands results to a program, through a Reader";

  template <class Declare>
  void parameters(Declare& /*declare*/) {}

  static Sink open(const std::string& node) { return {node, "", {}}; }
};

}  // namespace headrace::detail
