#pragma once

#include <string>

#include "io/resume.hpp"
#include "io/text_sink.hpp"
#include "run/nodes.hpp"

namespace headrace::detail {

LineFormat csv_lines(const Format& format);

// The node type `csv`.
struct CsvSink : TextSinkSettings {
  static constexpr const char* help = "Writes a row for each value, led by its record's number";

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
