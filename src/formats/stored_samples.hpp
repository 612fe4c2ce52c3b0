// Samples that a file stores in a form that no record has: packed, in 24 bits, as pairs of
// integers, or with other bytes between them.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "base/memory.hpp"
#include "formats/file_contents.hpp"

namespace headrace::detail {

// Where a decoder puts its pieces: in the caller's room if they fit, or else in memory of its own.
class PieceMemory {
 public:
  // For a decoder that is free to choose. A piece stays in the cache, and shares its system calls
  // among short records.
  static u64 bytes_for(std::span<u8> room) {
    return room.size() < 16384 ? 131072 : std::min<u64>(room.size(), 524288);
  }

  std::span<u8> place(std::span<u8> room, u64 bytes) {
    if (bytes <= room.size()) return room.first(bytes);
    if (bytes > capacity_) own_ = reserve_pages(bytes);
    capacity_ = std::max(capacity_, bytes);
    return {own_.get(), bytes};
  }

 private:
  Memory own_;
  u64 capacity_ = 0;
};

// Reads a decoder as if it were a file.
class DecodedBytes {
 public:
  DecodedBytes(const InputFile& file, std::shared_ptr<Decoder> decoder)
      : file_(file), decoder_(std::move(decoder)) {}

  // Returns less only at the end, or when the file is interrupted. A null `to` passes over them.
  u64 read(u8* to, u64 bytes);

 private:
  const InputFile& file_;
  std::shared_ptr<Decoder> decoder_;
  std::span<const u8> piece_;  // what is unread of the last
};

struct Stretch {
  u64 start;
  u64 bytes;
};

// Turns each number of `from_bytes` into one of `to_bytes`. By default bytes stay as they are.
// `convert` may read up to `conversion_overrun` bytes past its numbers.
struct NumberConversion {
  u32 from_bytes = 1;
  u32 to_bytes = 1;
  std::function<void(const u8* from, u8* to, u64 count)> convert = {};
};

inline constexpr u64 conversion_overrun = 32;

// To float32 from up to 16 bits or from float32, and otherwise to float64. `dtype` is plain.
NumberConversion to_floats(Dtype dtype, bool big_endian);

NumberConversion to_doubles(Dtype dtype);

// From big-endian numbers to `number * gain + offset` in float64.
NumberConversion to_scaled_doubles(Dtype dtype, double gain, double offset);

// From big-endian integers whose highest bit is inverted, as FITS stores unsigned ones.
NumberConversion from_offset_binary(u32 bytes);

// From little-endian 24 bits into the upper 24 of 32.
NumberConversion from_24_bits();

// From groups of eight numbers of 9 to 15 bits, each with its highest bit first, to uint16.
NumberConversion from_packed(u32 bits);

// Reads `count` numbers from `start` on. Returns how many the file has of them.
u64 read_converted(const InputFile& file, u64 start, u8* to, u64 count,
                   const NumberConversion& conversion);

// Gives the stretches one after another, as far as the file has them. The file outlives it.
std::shared_ptr<Decoder> stretch_decoder(const InputFile& file, std::vector<Stretch> stretches,
                                         NumberConversion conversion);

// Changes the byte order of samples, or of each part of complex ones.
void reverse_bytes(std::span<u8> samples, Dtype dtype);

}  // namespace headrace::detail
