// Samples that a file stores in a form that no record has: packed, in 24 bits, as pairs of
// integers, or with other bytes between them.
#pragma once

#include <memory>
#include <vector>

#include "formats/file_contents.hpp"

namespace headrace::detail {

struct Stretch {
  u64 start;
  u64 bytes;
};

// Turns each number of `from_bytes` into one of `to_bytes`. By default bytes stay as they are.
struct NumberConversion {
  u32 from_bytes = 1;
  u32 to_bytes = 1;
  void (*convert)(const u8* from, u8* to, u64 count) = nullptr;
};

// To float32 from up to 16 bits or from float32, and otherwise to float64. `dtype` is plain.
NumberConversion to_floats(Dtype dtype, bool big_endian);

// From little-endian 24 bits into the upper 24 of 32.
NumberConversion from_24_bits();

// Gives the stretches one after another, as far as the file has them. The file outlives it.
std::shared_ptr<Decoder> stretch_decoder(const InputFile& file, std::vector<Stretch> stretches,
                                         NumberConversion conversion);

// Unpacks numbers of 9 to 15 bits, each with its highest bit first. Reads up to 8 bytes past them.
void unpack_high_bits_first(const u8* from, u16* to, u64 count, u32 bits);

}  // namespace headrace::detail
