// The vectorised loops of the readers, against their definitions.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "formats/checksums.hpp"
#include "formats/stored_samples.hpp"
#include "formats/transpose.hpp"

namespace headrace::detail {
namespace {

std::vector<u8> random_bytes(u64 count) {
  std::vector<u8> bytes(count);
  std::ranges::generate(bytes, std::minstd_rand(count));
  return bytes;
}

u32 crc_bit_by_bit(u32 polynomial, std::span<const u8> bytes) {
  u32 crc = ~0U;
  for (const u8 byte : bytes) {
    crc ^= byte;
    for (u32 bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 * polynomial);
  }
  return ~crc;
}

TEST(SampleLoops, checksums_are_right_at_any_length_and_can_be_continued) {
  for (const u64 length : {0, 1, 7, 8, 511, 512, 513, 768, 1031, 5000, 131072, 700001}) {
    const std::vector<u8> numbers = random_bytes(length);
    const std::span bytes = std::as_bytes(std::span(numbers));
    EXPECT_EQ(crc32c(bytes), crc_bit_by_bit(0x82F63B78, numbers)) << length;
    EXPECT_EQ(zip_crc32(zip_crc32(0, bytes.first(length / 3)), bytes.subspan(length / 3)),
              crc_bit_by_bit(0xEDB88320, numbers))
        << length;
  }
}

TEST(SampleLoops, a_matrix_of_any_size_and_type_is_transposed) {
  for (const u64 size : {1, 2, 4, 8, 16}) {
    for (const auto& [rows, columns] :
         {std::pair<u64, u64>{1, 40}, {16, 16}, {37, 3}, {67, 83}, {300, 70}}) {
      const std::vector<u8> from = random_bytes(rows * columns * size);
      std::vector<u8> expected(from.size());
      for (u64 i = 0; i < rows * columns; ++i) {
        std::copy_n(&from[i * size], size, &expected[(i % columns * rows + i / columns) * size]);
      }
      std::vector<u8> to(from.size());
      transpose({from.data(), columns * size}, rows, columns, size, {to.data(), rows * size});
      EXPECT_TRUE(to == expected) << rows << " x " << columns << " of " << size;
    }
  }
}

TEST(SampleLoops, packed_numbers_of_each_width_have_their_highest_bit_first) {
  for (u32 bits = 9; bits < 16; ++bits) {
    const std::vector<u8> packed = random_bytes(3 * bits + conversion_overrun);
    std::vector<u16> expected(24);
    for (u32 bit = 0; bit < 24 * bits; ++bit) {
      expected[bit / bits] = u16(2 * expected[bit / bits] + (packed[bit / 8] >> (7 - bit % 8)) % 2);
    }
    std::vector<u16> numbers(24);
    from_packed(bits).convert(packed.data(), reinterpret_cast<u8*>(numbers.data()), 3);
    EXPECT_EQ(numbers, expected) << bits;
  }
}

}  // namespace
}  // namespace headrace::detail
