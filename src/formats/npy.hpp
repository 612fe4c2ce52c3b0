// NumPy's .npy format, versions 1 to 3.
#pragma once

#include "base/input_file.hpp"
#include "formats/file_layout.hpp"

namespace headrace::detail {

bool is_npy(InputFile& file);

StoredArray read_npy_header(InputFile& file);

// Such as '<i2', with its quotes.
std::string npy_descr(Dtype dtype);

// The header for `rows` of items of the type `descr`. Its length is the same for any `rows`.
std::string npy_header(const std::string& descr, u64 rows, const Extents& row);

}  // namespace headrace::detail
