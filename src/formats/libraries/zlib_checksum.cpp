// Checks a zlib stream's Adler-32 sum, and inflates the stream again only if it must.
#include "formats/libraries/zlib_checksum.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

namespace headrace::detail {

// NOLINTNEXTLINE(readability-identifier-naming)
constinit SharedLibrary libz(HEADRACE_LIBZ);
// NOLINTNEXTLINE(readability-identifier-naming): these are zlib's names.
HEADRACE_IMPORT(libz, adler32_z, inflate, inflateEnd, inflateInit_);

Inflater::Inflater(std::function<std::span<const u8>()> next)
    : next_(std::move(next)), status_(inflateInit(&state_)) {}

// NOLINTNEXTLINE(bugprone-exception-escape): the library was loaded before this was made.
Inflater::~Inflater() { inflateEnd(&state_); }

u64 Inflater::read(std::span<u8> to) {
  state_.next_out = to.data();
  state_.avail_out = uInt(to.size());
  while (status_ == Z_OK && state_.avail_out != 0) {
    if (state_.avail_in == 0) {
      const std::span<const u8> piece = next_();
      state_.next_in = const_cast<u8*>(piece.data());
      state_.avail_in = uInt(std::min<u64>(piece.size(), UINT_MAX));
    }
    status_ = inflate(&state_, Z_NO_FLUSH);
  }
  state_.next_out = nullptr;
  return status_ == Z_DATA_ERROR ? 0 : to.size() - state_.avail_out;
}

bool Inflater::finish() {
  std::array<u8, 32768> unpacked{};
  while (status_ == Z_OK) read(unpacked);
  return status_ == Z_STREAM_END;
}

bool passes_adler32(std::span<const u8> stream, std::span<const u8> unpacked) {
  uLong last_word = 0;
  for (const u8 byte : stream.last(std::min<u64>(stream.size(), 4)))
    last_word = last_word * 256 + byte;
  return last_word == adler32_z(1, unpacked.data(), unpacked.size()) ||
         Inflater([&] { return std::exchange(stream, {}); }).finish();
}

}  // namespace headrace::detail
