// Netpbm's grey pictures, binary (P5) and plain (P2), one or several in a row.
#pragma once

#include "base/input_file.hpp"
#include "formats/file_layout.hpp"

namespace headrace::detail {

// True for every Netpbm format, so that those other than PGM are refused by name.
bool is_netpbm(InputFile& file);

// The decoder reads on from `file`.
StoredArray open_pgm(InputFile& file);

}  // namespace headrace::detail
