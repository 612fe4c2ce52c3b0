// Checks a zlib stream's Adler-32 sum, and inflates the stream again only if it must.
#include "formats/images/zlib_checksum.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>

namespace headrace::detail {

bool passes_adler32(std::span<u8> stream, std::span<const u8> unpacked) {
  uLong last_word = 0;
  for (const u8 byte : stream.last(std::min<u64>(stream.size(), 4)))
    last_word = last_word * 256 + byte;
  if (last_word == adler32_z(1, unpacked.data(), unpacked.size())) return true;

  z_stream state{};
  state.next_in = stream.data();
  state.avail_in = uInt(std::min<u64>(stream.size(), UINT_MAX));
  std::array<u8, 32768> piece{};
  int status = inflateInit(&state);
  while (status == Z_OK) {
    state.next_out = piece.data();
    state.avail_out = piece.size();
    status = inflate(&state, Z_NO_FLUSH);
  }
  inflateEnd(&state);
  return status == Z_STREAM_END;
}

}  // namespace headrace::detail
