// Computes CRC-32C with the CPU's instruction where it has one, and otherwise with tables.
#include "formats/crc32c.hpp"

#include <array>
#include <cstring>
#include <headrace/detail/platform/host_intrinsics.hpp>

namespace headrace::detail {
namespace {

// `crc_tables[n][byte]` is the remainder of that byte, followed by n zero bytes.
constexpr auto crc_tables = [] {
  constexpr u32 reflected_polynomial = 0x82F63B78;
  std::array<std::array<u32, 256>, 8> tables{};
  for (u32 byte = 0; byte < 256; ++byte) {
    u32 crc = byte;
    for (std::array<u32, 256>& table : tables) {
      for (u32 bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 * reflected_polynomial);
      table[byte] = crc;
    }
  }
  return tables;
}();

constexpr u32 crc_by_table(u32 crc, std::span<const std::byte> bytes) {
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    u32 next = 0;
    for (u32 i = 0; i < 8; ++i, crc >>= 8) next ^= crc_tables[7 - i][u8(crc) ^ u8(bytes[i])];
    crc = next;
  }
  for (const std::byte byte : bytes) crc = crc >> 8 ^ crc_tables[0][u8(crc) ^ u8(byte)];
  return crc;
}

// Checks the tables against the CRC's published check value, since on x86 the tests send whole
// words to the instruction instead.
static_assert([] {
  std::array<std::byte, 9> digits{};
  for (u32 i = 0; i < digits.size(); ++i) digits[i] = std::byte('1' + i);
  return ~crc_by_table(~0U, digits) == 0xE3069283;
}());

}  // namespace

u32 crc32c(std::span<const std::byte> bytes) {
  const u32 crc = has_crc32c_instruction() ? crc32c_of_words(~0U, bytes) : ~0U;
  return ~crc_by_table(crc, bytes);
}

}  // namespace headrace::detail
