// Traces in text, as oscilloscopes export them: titles, then a row for each sample.
#pragma once

#include <string_view>

#include "base/input_file.hpp"
#include "formats/file_layout.hpp"

namespace headrace::detail {

// Reads the whole file, which then continues with one signal as float64. `column` is a name, a
// number from 1, or empty where there is only one signal.
StoredArray read_instrument_text(InputFile& file, std::string_view column);

}  // namespace headrace::detail
