// The sink that writes CSV.
#pragma once

#include <string>

#include "nodes/resume_point.hpp"
#include "nodes/text_sink_settings.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// What the lines of this stream's CSV look like, for resuming a file.
LineFormat csv_lines(const Format& format);

// The node type `csv`.
struct CsvSink : TextSinkSettings {
  static constexpr const char* help = "Writes a row for each value, led by its record's number";

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
