// A digitizer's events in text. Either each is a row whose samples run on to the line's end, as
// CoMPASS writes them, or lines of "Name: value" and then a column of samples, as WaveDump does.
#pragma once

#include "formats/file_formats.hpp"

namespace headrace::detail {

// Whether a file of text starts in one of these ways.
bool has_events(InputFile& file);

// Reads the file through once, to find its channels.
FileContents read_events(InputFile& file, const FileSettings& settings, const ReadRequest& request);

}  // namespace headrace::detail
