// Computes CRCs with the CPU's instructions where it has them, and otherwise with tables.
#include "formats/checksums.hpp"

#include <array>
#include <bit>
#include <headrace/detail/platform/host_checksums.hpp>
#include <headrace/detail/platform/host_intrinsics.hpp>

#include "base/copy_pool.hpp"

namespace headrace::detail {
namespace {

// With their bits reflected.
constexpr u32 castagnoli_polynomial = 0x82F63B78;
constexpr u32 zip_polynomial = 0xEDB88320;

constexpr u32 after_zero_bits(u32 crc, u32 bits, u32 polynomial) {
  for (; bits != 0; --bits) crc = crc >> 1 ^ (crc % 2 * polynomial);
  return crc;
}

// `crc_tables[n][byte]` is the remainder of that byte, followed by n zero bytes.
template <u32 polynomial>
constexpr auto crc_tables = [] {
  std::array<std::array<u32, 256>, 8> tables{};
  for (u32 byte = 0; byte < 256; ++byte) {
    u32 crc = byte;
    for (std::array<u32, 256>& table : tables)
      table[byte] = crc = after_zero_bits(crc, 8, polynomial);
  }
  return tables;
}();

template <u32 polynomial>
constexpr u32 crc_by_table(u32 crc, std::span<const std::byte> bytes) {
  constexpr const auto& tables = crc_tables<polynomial>;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    u32 next = 0;
    for (u32 i = 0; i < 8; ++i, crc >>= 8) next ^= tables[7 - i][u8(crc) ^ u8(bytes[i])];
    crc = next;
  }
  for (const std::byte byte : bytes) crc = crc >> 8 ^ tables[0][u8(crc) ^ u8(byte)];
  return crc;
}

// Checks the tables against the CRC's published check value, since on x86 the tests send whole
// words to the instruction instead.
static_assert([] {
  std::array<std::byte, 9> digits{};
  for (u32 i = 0; i < digits.size(); ++i) digits[i] = std::byte('1' + i);
  return ~crc_by_table<castagnoli_polynomial>(~0U, digits) == 0xE3069283;
}());

template <u32 polynomial>
u32 crc_of_few(u32 crc, std::span<const std::byte> bytes) {
  if (polynomial == castagnoli_polynomial && has_crc32c_instruction())
    crc = crc32c_of_words(crc, bytes);
  return crc_by_table<polynomial>(crc, bytes);
}

template <u32 polynomial>
u32 continued_crc(u32 before, std::span<const std::byte> bytes) {
  constexpr u32 one = 1U << 31;
  constexpr u32 bits = 8 * sizeof(CrcBlock);
  constexpr CrcFactors factors{u64{after_zero_bits(one, bits + 32, polynomial)} << 1U,
                               u64{after_zero_bits(one, bits - 32, polynomial)} << 1U};
  u32 crc = ~before;
  if (CrcBlock block; fold_crc_blocks(crc, factors, bytes, block))
    crc = crc_of_few<polynomial>(0, block);
  return ~crc_of_few<polynomial>(crc, bytes);
}

constexpr u32 castagnoli_product(u32 a, u32 b) {
  u32 product = 0;
  for (; a != 0; a <<= 1, b = after_zero_bits(b, 1, castagnoli_polynomial))
    product ^= (a >> 31) * b;
  return product;
}

// Multiplying by element n is like appending 2^n zero bytes.
constexpr auto zero_byte_factors = [] {
  std::array<u32, 64> factors{1U << 23};
  for (u32 n = 1; n < factors.size(); ++n)
    factors[n] = castagnoli_product(factors[n - 1], factors[n - 1]);
  return factors;
}();

}  // namespace

// The CRC of the whole is the sum of its pieces' CRCs, each moved past the bytes that follow it.
u32 crc32c(std::span<const std::byte> bytes) {
  std::atomic<u32> sum = 0;
  in_pieces(bytes.size(), [&](u64 first, u64 count) {
    u32 crc = continued_crc<castagnoli_polynomial>(0, bytes.subspan(first, count));
    for (u64 after = bytes.size() - first - count; after != 0; after &= after - 1)
      crc = castagnoli_product(crc, zero_byte_factors[std::countr_zero(after)]);
    sum.fetch_xor(crc, std::memory_order_relaxed);
  });
  return sum;
}

u32 zip_crc32(u32 before, std::span<const std::byte> bytes) {
  return continued_crc<zip_polynomial>(before, bytes);
}

}  // namespace headrace::detail
