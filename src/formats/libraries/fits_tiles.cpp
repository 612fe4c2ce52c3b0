// Walks the bit streams of Rice, H-compress and PLIO tiles to validate them.
#include "formats/libraries/fits_tiles.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <vector>

namespace headrace::detail {
namespace {

// The most significant bit of a byte comes first. Past the end there are zeros.
class TileBits {
 public:
  explicit TileBits(std::span<const u8> bytes) : bytes_(bytes) {}

  // From 1 to 32 bits.
  u32 take(u32 count) {
    const auto value = u32(window() >> (64 - count));
    skip(count);
    return value;
  }

  void skip(u64 count) { at_ += count; }
  void skip_to_byte() { at_ = round_up<u64>(at_, 8); }

  // Any zeros, and the 1 that ends them.
  void skip_unary() {
    u64 bits = window();
    for (; bits == 0 && !is_overrun(); bits = window()) skip(56);
    skip(std::countl_zero(bits) + 1);
  }

  bool is_overrun() const { return at_ > 8 * bytes_.size(); }
  bool is_in_last_byte() const { return divide_up<u64>(at_, 8) == bytes_.size(); }

 private:
  // The next 57 bits or more, at the top.
  u64 window() const {
    const u64 byte = at_ / 8;
    u64 word = 0;
    if (byte + sizeof word <= bytes_.size()) {
      std::memcpy(&word, &bytes_[byte], sizeof word);
    } else if (byte < bytes_.size()) {
      std::memcpy(&word, &bytes_[byte], bytes_.size() - byte);
    }
    return be64toh(word) << at_ % 8;
  }

  std::span<const u8> bytes_;
  u64 at_ = 0;
};

// H-compress describes a plane of bits by a code for each 2x2 of them. The code's bits stand for
// the upper left, upper right, lower left and lower right, from the most significant down.
struct QuadCodes {
  QuadCodes(u64 plane_rows, u64 plane_columns)
      : rows(divide_up<u64>(plane_rows, 2)),
        columns(divide_up<u64>(plane_columns, 2)),
        codes(rows * columns) {}

  bool bit(u64 row, u64 column) const {
    return (codes[row / 2 * columns + column / 2] & 8U >> (row % 2 * 2 + column % 2)) != 0;
  }

  u64 rows;
  u64 columns;
  std::vector<u8> codes;
};

u8 take_huffman_code(TileBits& bits) {
  u32 word = bits.take(3);
  if (word < 4) return u8(1U << word);
  word = 2 * word + bits.take(1);
  if (word < 13) return std::array<u8, 5>{3, 5, 10, 12, 15}[word - 8];
  word = 2 * word + bits.take(1);
  if (word < 31) return std::array<u8, 5>{6, 7, 9, 11, 13}[word - 26];
  return bits.take(1) == 0 ? 0 : 14;
}

// Which codes are stored is itself a plane of bits, a quarter the size. They are stored last first.
// NOLINTNEXTLINE(misc-no-recursion): each call halves the sides.
QuadCodes take_quadtree(TileBits& bits, u64 rows, u64 columns) {
  QuadCodes plane(rows, columns);
  if (plane.codes.size() == 1) {
    plane.codes[0] = take_huffman_code(bits);
    return plane;
  }
  const QuadCodes stored = take_quadtree(bits, plane.rows, plane.columns);
  for (u64 row = plane.rows; row-- > 0;) {
    for (u64 column = plane.columns; column-- > 0;) {
      if (!stored.bit(row, column)) continue;
      plane.codes[row * plane.columns + column] = take_huffman_code(bits);
    }
  }
  return plane;
}

// Counts the non-zero coefficients into `signs`, since each has a sign bit at the tile's end.
bool take_quadrant(TileBits& bits, u64 rows, u64 columns, u32 planes, u64& signs) {
  constexpr u32 plain = 0;
  constexpr u32 quadtree = 15;
  if (planes > 64) return false;
  QuadCodes any(rows, columns);
  for (u32 i = 0; i < planes; ++i) {
    const u32 form = bits.take(4);
    if (bits.is_overrun() || (form != plain && form != quadtree)) return false;
    if (form == plain) {
      for (u8& code : any.codes) code |= bits.take(4);
    } else {
      const QuadCodes plane = take_quadtree(bits, rows, columns);
      std::ranges::transform(any.codes, plane.codes, any.codes.begin(), std::bit_or<u8>());
    }
  }
  for (u64 row = 0; row < rows; ++row) {
    for (u64 column = 0; column < columns; ++column) signs += any.bit(row, column) ? 1 : 0;
  }
  return true;
}

}  // namespace

// After the first pixel, each block of differences starts with a mode: 0 if they are all 0, the
// greatest if they are stored plainly, and otherwise the bits that each has beside its unary zeros.
bool is_whole_rice(std::span<const u8> tile, u64 pixels, int block_pixels, int pixel_bytes) {
  if (block_pixels < 1) return false;
  const u32 width = pixel_bytes == 1 ? 8 : pixel_bytes == 2 ? 16 : 32;
  const u32 plain = width == 8 ? 7 : width == 16 ? 15 : 26;
  TileBits bits(tile);
  bits.skip(width);
  for (u64 done = 0; done < pixels; done += block_pixels) {
    const u64 count = std::min<u64>(block_pixels, pixels - done);
    const u32 mode = bits.take(std::countr_zero(width));
    if (bits.is_overrun() || mode > plain) return false;
    if (mode == plain) {
      bits.skip(count * width);
    } else if (mode != 0) {
      for (u64 i = 0; i < count; ++i) {
        bits.skip_unary();
        bits.skip(mode - 1);
      }
    }
  }
  return bits.is_in_last_byte();
}

bool is_whole_hcompress(std::span<const u8> tile, u64 pixels) {
  TileBits bits(tile);
  if (bits.take(16) != 0xDD99) return false;
  const u64 rows = bits.take(32);
  const u64 columns = bits.take(32);
  if (rows < 2 || columns < 2 || rows * columns != pixels) return false;
  bits.skip(32 + 64);  // the scale and the sum
  const std::array planes{bits.take(8), bits.take(8), bits.take(8)};
  u64 signs = 0;
  for (const u32 low : {0, 1}) {
    for (const u32 right : {0, 1}) {
      if (!take_quadrant(bits, (rows + 1 - low) / 2, (columns + 1 - right) / 2, planes[low + right],
                         signs)) {
        return false;
      }
    }
  }
  if (bits.take(4) != 0) return false;
  bits.skip_to_byte();
  bits.skip(signs);
  return bits.is_in_last_byte();
}

// After a header, each word has an instruction above 12 bits of data.
bool is_whole_plio(std::span<const i16> tile, u64 pixels) {
  enum : u8 { zeros, set_level, raise, lower, levels, zeros_and_level, raise_one, lower_one };
  if (tile.size() < 3) return false;
  const bool has_short_header = tile[2] > 0;
  if (!has_short_header && (tile.size() < 5 || tile[1] < 0)) return false;
  const i64 length = has_short_header ? tile[2] : i64{tile[4]} * 32768 + tile[3];
  if (length != std::ssize(tile)) return false;
  u64 count = 0;
  u64 at = has_short_header ? 3 : tile[1];
  for (; at < tile.size(); ++at) {
    if (tile[at] < 0) return false;
    const int instruction = tile[at] / 4096;
    if (instruction == set_level) {
      ++at;
    } else if (instruction == raise_one || instruction == lower_one) {
      ++count;
    } else if (instruction != raise && instruction != lower) {
      count += tile[at] % 4096;
    }
  }
  return at == tile.size() && count == pixels;
}

}  // namespace headrace::detail
