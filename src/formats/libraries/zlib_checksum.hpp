// Unpacks a zlib stream and verifies its checksum, for libraries that stop reading before they
// reach it.
#pragma once

#include <zlib.h>

#include <functional>
#include <span>

#include "formats/libraries/shared_library.hpp"

namespace headrace::detail {

extern SharedLibrary libz;

class Inflater {
 public:
  // `next` gives the stream in pieces, and then an empty one.
  explicit Inflater(std::function<std::span<const u8>()> next);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  // Returns how many bytes it has written: fewer where the stream ends, and 0 where it is damaged.
  u64 read(std::span<u8> to);
  // Reads the rest, and says whether the whole stream was sound.
  bool finish();

 private:
  std::function<std::span<const u8>()> next_;
  z_stream state_{};
  int status_;
};

// `unpacked` is what the stream is believed to hold, which saves unpacking it again if the sum is
// that of those bytes.
bool passes_adler32(std::span<const u8> stream, std::span<const u8> unpacked);

}  // namespace headrace::detail
