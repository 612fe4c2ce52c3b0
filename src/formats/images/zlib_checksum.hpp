// Verifies the checksum of a TIFF strip or tile that is compressed with Deflate.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <span>

namespace headrace::detail {

// Whether a zlib stream passes its checksum. `unpacked` is what it is believed to hold, which saves
// unpacking it again if the sum is that of those bytes.
bool passes_adler32(std::span<u8> stream, std::span<const u8> unpacked);

}  // namespace headrace::detail
