// Verifies the checksum of a zlib stream, for libraries that stop reading before they reach it.
#pragma once

#include <functional>
#include <span>

#include "formats/libraries/shared_library.hpp"

namespace headrace::detail {

inline constinit SharedLibrary libz(HEADRACE_LIBZ);

// `next` gives the stream in pieces, and then an empty one.
bool passes_adler32(const std::function<std::span<const u8>()>& next);

// `unpacked` is what the stream is believed to hold, which saves unpacking it again if the sum is
// that of those bytes.
bool passes_adler32(std::span<const u8> stream, std::span<const u8> unpacked);

}  // namespace headrace::detail
