// The sink that writes JSON Lines.
#pragma once

#include <string>

#include "nodes/resume_point.hpp"
#include "nodes/text_sink_settings.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// What the lines of this stream's JSON look like, for resuming a file.
LineFormat jsonl_lines(const Format& format);

// The node type `jsonl`.
struct JsonlSink : TextSinkSettings {
  static constexpr const char* help = "Writes a line of JSON for each record";

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
