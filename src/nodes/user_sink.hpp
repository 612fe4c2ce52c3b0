// The sink that the user's own code reads from.
#pragma once

#include <string>

#include "base/settings.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// The node type `output`.
struct UserSink {
  static constexpr const char* help = "Hands results to a program, through a Reader";

  enum class Place : u8 { host, gpu };
  Place buffers = Place::host;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(buffers, {"buffers", "Where its results lie", "", "host|gpu"});
  }

  static Sink open(const std::string& node) { return {node, "", {}}; }

  static bool takes_from_gpu(const Graph::Vertex& vertex) {
    UserSink sink;
    Binder binder(vertex);
    if (vertex.type == "output") sink.parameters(binder);
    return sink.buffers == Place::gpu;
  }
};

}  // namespace headrace::detail
