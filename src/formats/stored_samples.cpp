// The loops that widen and unpack samples, and the decoder that feeds them from a file.
#include "formats/stored_samples.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <headrace/detail/platform/vectorised.hpp>
#include <utility>

namespace headrace::detail {
namespace {

class StretchDecoder final : public Decoder {
 public:
  StretchDecoder(const InputFile& file, std::vector<Stretch> stretches, NumberConversion conversion)
      : file_(file), stretches_(std::move(stretches)), conversion_(conversion) {}

  std::span<const u8> next() override {
    while (place_ < stretches_.size() && stretches_[place_].bytes == 0) ++place_;
    if (place_ == stretches_.size()) return {};
    Stretch& left = stretches_[place_];
    const auto [from_bytes, to_bytes, convert] = conversion_;
    stored_.resize(piece_bytes + sizeof(u32));
    const u64 wanted = std::min(left.bytes, piece_bytes / to_bytes * from_bytes);
    const u64 count = file_.read_at(left.start, stored_.data(), wanted) / from_bytes;
    left = {left.start + count * from_bytes, left.bytes - count * from_bytes};
    if (convert == nullptr) return {stored_.data(), count};
    converted_.resize(piece_bytes);
    convert(stored_.data(), converted_.data(), count);
    return {converted_.data(), count * to_bytes};
  }

 private:
  static constexpr u64 piece_bytes = u64{120} * 1024;

  const InputFile& file_;
  std::vector<Stretch> stretches_;
  NumberConversion conversion_;
  std::size_t place_ = 0;
  std::vector<u8> stored_;  // with room for a conversion to read a word at its last byte
  std::vector<u8> converted_;
};

template <class Stored, class Real, bool big_endian>
void convert_to_floats(const u8* from, u8* to, u64 count) {
  vectorised([=] {
    for (u64 i = 0; i < count; ++i) {
      std::array<u8, sizeof(Stored)> bytes;
      std::memcpy(bytes.data(), from + i * sizeof bytes, sizeof bytes);
      if constexpr (big_endian) std::ranges::reverse(bytes);
      const auto real = Real(std::bit_cast<Stored>(bytes));
      std::memcpy(to + i * sizeof real, &real, sizeof real);
    }
  });
}

void widen_24_bits(const u8* from, u8* to, u64 count) {
#pragma GCC unroll 8
  for (u64 i = 0; i < count; ++i) {
    u32 word = 0;
    std::memcpy(&word, from + 3 * i, sizeof word);
    word <<= 8U;
    std::memcpy(to + i * sizeof word, &word, sizeof word);
  }
}

}  // namespace

NumberConversion to_floats(Dtype dtype, bool big_endian) {
  return with_type(dtype, [&]<class T>(T /*number*/) {
    using Real = std::conditional_t<sizeof(T) <= 2 || std::is_same_v<T, float>, float, double>;
    return NumberConversion{
        sizeof(T), sizeof(Real),
        big_endian ? convert_to_floats<T, Real, true> : convert_to_floats<T, Real, false>};
  });
}

NumberConversion from_24_bits() { return {3, 4, widen_24_bits}; }

std::shared_ptr<Decoder> stretch_decoder(const InputFile& file, std::vector<Stretch> stretches,
                                         NumberConversion conversion) {
  return std::make_shared<StretchDecoder>(file, std::move(stretches), conversion);
}

// One word holds four numbers, wherever in a byte the first one starts.
void unpack_high_bits_first(const u8* from, u16* to, u64 count, u32 bits) {
  vectorised([=] {
    const auto unpack = [=](u64 first, u64 numbers) {
      u64 word = 0;
      std::memcpy(&word, from + first * bits / 8, sizeof word);
      word = be64toh(word) << (first * bits % 8);
      for (u64 i = 0; i < numbers; ++i) to[first + i] = u16(word << (i * bits) >> (64 - bits));
    };
    for (u64 first = 0; first + 4 <= count; first += 4) unpack(first, 4);
    unpack(count / 4 * 4, count % 4);
  });
}

}  // namespace headrace::detail
