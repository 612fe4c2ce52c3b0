#pragma once

#include <string>

#include "io/resume.hpp"
#include "io/text_sink.hpp"
#include "run/nodes.hpp"

namespace headrace::detail {

LineFormat jsonl_lines(const Format& format);

// The node type `jsonl`.
struct JsonlSink : TextSinkSettings {
  static constexpr const char* help = "Writes a line of JSON for each record";

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
