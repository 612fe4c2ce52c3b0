// The sink that writes a NumPy .npy file.
#pragma once

#include <string>

#include "nodes/sink_file.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// The node type `npy`.
struct NpySink : FileSinkSettings {
  static constexpr const char* help = "Writes the records as one NumPy array";

  template <class Declare>
  void parameters(Declare& declare) {
    declare_file(declare, "The .npy file");
  }

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
