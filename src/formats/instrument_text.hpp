// Traces in text, as oscilloscopes export them: titles, then a row for each sample.
#pragma once

#include "formats/file_formats.hpp"

namespace headrace::detail {

// Reads the file through, but does not hold it. Each signal is a channel of float64. Where frames
// or an array are wanted and no channel is picked, the file is read as a plain table instead.
FileContents read_text(InputFile& file, const FileSettings& settings, const ReadRequest& request);

}  // namespace headrace::detail
