// The settings that the `csv` and `jsonl` sinks share.
#pragma once

#include "nodes/sink_file.hpp"

namespace headrace::detail {

// Only the sinks that write text can write to a stream, so only they default to standard output.
struct TextSinkSettings : FileSinkSettings {
  TextSinkSettings() : FileSinkSettings{{"-"}} {}

  template <class Declare>
  void parameters(Declare& declare) {
    declare_file(declare, "The file, or - for standard output");
  }
};

}  // namespace headrace::detail
