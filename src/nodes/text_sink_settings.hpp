#pragma once

#include "nodes/sink_file.hpp"

namespace headrace::detail {

// What the sinks that write text declare. They alone can write to a stream.
struct TextSinkSettings : FileSinkSettings {
  TextSinkSettings() : FileSinkSettings{{"-"}} {}

  template <class Declare>
  void parameters(Declare& declare) {
    declare_file(declare, "The file, or - for standard output");
  }
};

}  // namespace headrace::detail
