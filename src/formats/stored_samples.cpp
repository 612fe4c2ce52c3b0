// The loops that widen and unpack samples, and the decoder that feeds them from a file.
#include "formats/stored_samples.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <headrace/copy.hpp>
#include <headrace/detail/platform/host_vectors.hpp>
#include <headrace/detail/platform/vectorised.hpp>
#include <mutex>
#include <utility>

#include "base/copy_pool.hpp"

namespace headrace::detail {
namespace {

class StretchDecoder final : public Decoder {
 public:
  StretchDecoder(const InputFile& file, std::vector<Stretch> stretches, NumberConversion conversion)
      : file_(file), stretches_(std::move(stretches)), conversion_(std::move(conversion)) {}

  std::span<const u8> next(std::span<u8> room) override {
    while (place_ < stretches_.size() && stretches_[place_].bytes == 0) ++place_;
    if (place_ == stretches_.size()) return {};
    Stretch& left = stretches_[place_];
    const u64 from_bytes = conversion_.from_bytes;
    const u64 to_bytes = conversion_.to_bytes;
    u64 count = std::min(left.bytes / from_bytes, PieceMemory::bytes_for(room) / to_bytes);
    u8* to = memory_.place(room, count * to_bytes).data();
    count = read_converted(file_, left.start, to, count, conversion_);
    left = {left.start + count * from_bytes, left.bytes - count * from_bytes};
    return {to, count * to_bytes};
  }

 private:
  const InputFile& file_;
  std::vector<Stretch> stretches_;
  NumberConversion conversion_;
  std::size_t place_ = 0;
  PieceMemory memory_;
};

template <class Word>
Word big_endian_at(const u8* from) {
  Word word = 0;
  std::memcpy(&word, from, sizeof word);
  if constexpr (sizeof word == 2) word = be16toh(word);
  if constexpr (sizeof word == 4) word = be32toh(word);
  if constexpr (sizeof word == 8) word = be64toh(word);
  return word;
}

template <class Word>
void reverse_words(u8* words, u64 bytes) {
  const auto loop = [](u8* at, u64 count) {
    for (u64 i = 0; i < count; ++i) {
      const Word word = big_endian_at<Word>(at + i * sizeof(Word));
      std::memcpy(at + i * sizeof word, &word, sizeof word);
    }
  };
  in_pieces(bytes, [=](u64 first, u64 count) {
    vectorised([=] { loop(words + first, count / sizeof(Word)); });
  });
}

template <class Word>
void invert_highest_bits(const u8* from, u8* to, u64 count) {
  const auto loop = [](const u8* from, u8* to, u64 count) {
    for (u64 i = 0; i < count; ++i) {
      const Word word =
          big_endian_at<Word>(from + i * sizeof(Word)) ^ Word { 1 } << (8 * sizeof(Word) - 1);
      std::memcpy(to + i * sizeof word, &word, sizeof word);
    }
  };
  vectorised([=] { loop(from, to, count); });
}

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

// Byte i of `to` becomes `from[order(i)]`, of which there are 16. Compilers make one shuffle of it.
template <class Lane, class Order, std::size_t... places>
void shuffle_bytes(const u8* from, Simd<Lane, 16>& to, Order order,
                   std::index_sequence<places...> /*all*/) {
  Simd<u8, 16> bytes;
  bytes.load(from);
  const Simd<u8, 16> shuffled{{bytes.values[order(places)]...}};
  std::memcpy(&to, &shuffled, sizeof to);
}
constexpr std::make_index_sequence<16> byte_places;

void widen_24_bits(const u8* from, u8* to, u64 count) {
  const auto loop = [](const u8* from, u8* to, u64 count) {
    const auto four_from = [&](u64 first, u64 numbers) {
      Simd<u32, 16> words;
      shuffle_bytes(
          from + 3 * first, words, [](u64 i) { return i / 4 * 3 + (i + 3) % 4; }, byte_places);
      words.values &= ~0xFFU;
      std::memcpy(to + 4 * first, &words, 4 * numbers);
    };
    for (u64 i = 0; i < count / 4; ++i) four_from(4 * i, 4);
    four_from(count / 4 * 4, count % 4);
  };
  vectorised([=] { loop(from, to, count); });
}

// A number lies in the byte that it starts in and the next, and from 11 bits perhaps in a third.
template <u64 bits>
void unpack_groups(const u8* from, u8* to, u64 count) {
  const auto loop = [](const u8* from, u8* to, u64 count) {
    const auto shift = [](u64 i) { return u16(1U << (i * bits % 8)); };
    const Simd<u16, 16> shifts{
        {shift(0), shift(1), shift(2), shift(3), shift(4), shift(5), shift(6), shift(7)}};
    for (; count != 0; --count, from += bits, to += sizeof shifts) {
      Simd<u16, 16> numbers;
      shuffle_bytes(from, numbers, [](u64 i) { return i / 2 * bits / 8 + 1 - i % 2; }, byte_places);
      numbers.values *= shifts.values;
      if constexpr (bits > 10 && bits != 12) {
        Simd<u16, 16> thirds;
        shuffle_bytes(from, thirds, [](u64 i) { return i / 2 * bits / 8 + 2; }, byte_places);
        numbers.values |= (thirds.values >> 8) * shifts.values >> 8;
      }
      numbers.values >>= 16 - bits;
      std::memcpy(to, &numbers, sizeof numbers);
    }
  };
  vectorised([=] { loop(from, to, count); });
}

}  // namespace

u64 DecodedBytes::read(u8* to, u64 bytes) {
  u64 done = 0;
  while (done < bytes && !file_.interrupted()) {
    const std::span<u8> room = to != nullptr ? std::span(to + done, bytes - done) : std::span<u8>();
    if (piece_.empty()) piece_ = decoder_->next(room);
    if (piece_.empty()) break;
    const u64 step = std::min<u64>(bytes - done, piece_.size());
    if (to != nullptr && piece_.data() != room.data())
      parallel_copy(std::as_bytes(piece_.first(step)), std::as_writable_bytes(room).data());
    piece_ = piece_.subspan(step);
    done += step;
  }
  return done;
}

NumberConversion to_floats(Dtype dtype, bool big_endian) {
  return with_type(dtype, [&]<class T>(T /*number*/) {
    using Real = std::conditional_t<sizeof(T) <= 2 || std::is_same_v<T, float>, float, double>;
    return NumberConversion{
        sizeof(T), sizeof(Real),
        big_endian ? convert_to_floats<T, Real, true> : convert_to_floats<T, Real, false>};
  });
}

NumberConversion to_doubles(Dtype dtype) {
  return with_type(dtype, []<class T>(T /*number*/) {
    return NumberConversion{sizeof(T), sizeof(double), convert_to_floats<T, double, false>};
  });
}

NumberConversion to_scaled_doubles(Dtype dtype, double gain, double offset) {
  return with_type(dtype, [=]<class T>(T /*number*/) {
    const auto convert = [=](const u8* from, u8* to, u64 count) {
      convert_to_floats<T, double, true>(from, to, count);
      vectorised([=, reals = reinterpret_cast<double*>(to)] {
        for (u64 i = 0; i < count; ++i) reals[i] = reals[i] * gain + offset;
      });
    };
    return NumberConversion{sizeof(T), sizeof(double), convert};
  });
}

NumberConversion from_offset_binary(u32 bytes) {
  constexpr std::array loops{invert_highest_bits<u8>, invert_highest_bits<u16>,
                             invert_highest_bits<u32>, invert_highest_bits<u64>};
  return {bytes, bytes, loops.at(std::countr_zero(bytes))};
}

NumberConversion from_24_bits() { return {3, 4, widen_24_bits}; }

NumberConversion from_packed(u32 bits) {
  constexpr std::array loops{unpack_groups<9>,  unpack_groups<10>, unpack_groups<11>,
                             unpack_groups<12>, unpack_groups<13>, unpack_groups<14>,
                             unpack_groups<15>};
  return {bits, 8 * sizeof(u16), loops.at(bits - 9)};
}

// Each thread converts what it has read itself, which is still in its cache.
u64 read_converted(const InputFile& file, u64 start, u8* to, u64 count,
                   const NumberConversion& conversion) {
  const u64 from_bytes = conversion.from_bytes;
  if (conversion.convert == nullptr)
    return file.read_at(start, to, count * from_bytes) / from_bytes;
  constexpr u64 group_bytes = copy_tuning::least_piece_bytes;
  const u64 group = group_bytes / from_bytes;
  std::mutex mutex;
  u64 whole = count;
  all_in_parallel(divide_up(count, group), group * conversion.to_bytes, [&](u64 i) {
    std::array<u8, group_bytes + conversion_overrun> stored;  // NOLINT(*-member-init)
    const u64 first = i * group;
    const u64 wanted = std::min(group, count - first);
    const u64 got =
        file.read_at(start + first * from_bytes, stored.data(), wanted * from_bytes) / from_bytes;
    conversion.convert(stored.data(), to + first * conversion.to_bytes, got);
    if (got == wanted) return true;
    const std::scoped_lock lock(mutex);
    whole = std::min(whole, first + got);
    return true;
  });
  return whole;
}

std::shared_ptr<Decoder> stretch_decoder(const InputFile& file, std::vector<Stretch> stretches,
                                         NumberConversion conversion) {
  return std::make_shared<StretchDecoder>(file, std::move(stretches), std::move(conversion));
}

void reverse_bytes(std::span<u8> samples, Dtype dtype) {
  const u64 size = size_of(dtype) / (dtype_info(dtype).is_complex ? 2 : 1);
  if (size == 2) reverse_words<u16>(samples.data(), samples.size());
  if (size == 4) reverse_words<u32>(samples.data(), samples.size());
  if (size == 8) reverse_words<u64>(samples.data(), samples.size());
}

}  // namespace headrace::detail
