// NumPy's .npy format, versions 1 to 3.
#pragma once

#include "formats/file_formats.hpp"

namespace headrace::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

// Takes the header from `read`, which gives fewer bytes than it is asked for only at the end.
using ByteReader = std::function<u64(u8* to, u64 bytes)>;
StoredArray read_npy_header(const InputFile& file, const ByteReader& read);

FileContents read_npy(InputFile& file, const FileSettings& settings, const ReadRequest& request);

// Such as '<i2', with its quotes.
std::string npy_descr(Dtype dtype);

// The header for `rows` of items of the type `descr`. Its length is the same for any `rows`.
std::string npy_header(const std::string& descr, u64 rows, const Extents& row);

}  // namespace headrace::detail
