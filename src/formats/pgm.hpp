// Netpbm's grey pictures, binary (P5) and plain (P2), one or several in a row.
#pragma once

#include "formats/file_formats.hpp"

namespace headrace::detail {

// True for every Netpbm format, so that those other than PGM are refused by name.
bool is_netpbm(InputFile& file);

// The decoder reads on from `file`.
FileContents read_pgm(InputFile& file, const FileSettings& settings, const ReadRequest& request);

}  // namespace headrace::detail
