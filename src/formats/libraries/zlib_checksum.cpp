// Checks a zlib stream's Adler-32 sum, and inflates the stream again only if it must.
#include "formats/libraries/zlib_checksum.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <utility>

namespace headrace::detail {

// NOLINTNEXTLINE(readability-identifier-naming)
HEADRACE_IMPORT(libz, adler32_z, inflate, inflateEnd, inflateInit_);

bool passes_adler32(const std::function<std::span<const u8>()>& next) {
  z_stream state{};
  std::array<u8, 32768> unpacked{};
  int status = inflateInit(&state);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&state, inflateEnd);
  while (status == Z_OK) {
    if (state.avail_in == 0) {
      const std::span<const u8> piece = next();
      state.next_in = const_cast<u8*>(piece.data());
      state.avail_in = uInt(std::min<u64>(piece.size(), UINT_MAX));
    }
    state.next_out = unpacked.data();
    state.avail_out = unpacked.size();
    status = inflate(&state, Z_NO_FLUSH);
  }
  return status == Z_STREAM_END;
}

bool passes_adler32(std::span<const u8> stream, std::span<const u8> unpacked) {
  uLong last_word = 0;
  for (const u8 byte : stream.last(std::min<u64>(stream.size(), 4)))
    last_word = last_word * 256 + byte;
  return last_word == adler32_z(1, unpacked.data(), unpacked.size()) ||
         passes_adler32([&] { return std::exchange(stream, {}); });
}

}  // namespace headrace::detail
