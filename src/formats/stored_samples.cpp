// The loops that widen and unpack samples, and the decoder that feeds them from a file.
#include "formats/stored_samples.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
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
  // As parameters they cannot be changed by a store, so the loop is vectorised.
  const auto loop = [](const u8* from, u8* to, u64 count) {
    for (u64 i = 0; i < count; ++i) {
      Stored number = 0;
      std::memcpy(&number, from + i * sizeof number, sizeof number);
      if constexpr (big_endian) std::ranges::reverse(std::as_writable_bytes(std::span(&number, 1)));
      const auto real = Real(number);
      std::memcpy(to + i * sizeof real, &real, sizeof real);
    }
  };
  vectorised([=] { loop(from, to, count); });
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

// One word holds four numbers, wherever in a byte the first one starts.
template <u64 bits>
void unpack_numbers(const u8* from, u16* to, u64 count) {
  const auto four_at = [from](u64 first) {
    u64 word = 0;
    std::memcpy(&word, from + first * bits / 8, sizeof word);
    word = be64toh(word) << (first * bits % 8);
    const auto number = [word](u64 i) { return word << (i * bits) >> (64 - bits) << (16 * i); };
    return number(0) | number(1) | number(2) | number(3);
  };
  const u64 whole = count / 4 * 4;
  for (u64 first = 0; first < whole; first += 4) {
    const u64 four = four_at(first);
    std::memcpy(to + first, &four, sizeof four);
  }
  const u64 last = four_at(whole);
  std::memcpy(to + whole, &last, (count - whole) * sizeof(u16));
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

void unpack_high_bits_first(const u8* from, u16* to, u64 count, u32 bits) {
  constexpr std::array loops{unpack_numbers<9>,  unpack_numbers<10>, unpack_numbers<11>,
                             unpack_numbers<12>, unpack_numbers<13>, unpack_numbers<14>,
                             unpack_numbers<15>};
  loops.at(bits - 9)(from, to, count);
}

}  // namespace headrace::detail
