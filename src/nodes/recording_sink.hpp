// The sink that writes a recording, which a `file` node can replay.
#pragma once

#include <string>

#include "nodes/sink_file.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// The node type `recording`.
struct RecordingSink : FileSinkSettings {
  static constexpr const char* help =
      "Writes the records with all that describes them, for a file node to replay";

  template <class Declare>
  void parameters(Declare& declare) {
    declare_file(declare, "The .hrec file");
  }

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
