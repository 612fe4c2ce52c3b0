// The `unpack` stage: decodes a camera's GenICam pixel formats.
#pragma once

#include <headrace/stages/frames/rows.hpp>

namespace headrace {

struct Unpack {
  static constexpr const char* help = "Makes a frame of uint16 from a camera's bytes";

  enum class Format : u8 { mono8, mono10, mono12, mono14, mono16, mono10p, mono12p, mono12_packed };

  Format format = Format::mono8;
  u32 width = 0;
  u32 height = 0;
  u32 stride = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    constexpr double most = 1 << 28;
    declare(format, {.name = "format",
                     .help = "The pixel format, as GenICam names it",
                     .choices = "Mono8|Mono10|Mono12|Mono14|Mono16|Mono10p|Mono12p|Mono12Packed",
                     .fixed = true});
    declare(width, {"width", "The frame's columns", "pixels", "", 1, most, true});
    declare(height, {"height", "The frame's rows", "pixels", "", 1, most, true});
    declare(stride, {"stride", "From the start of one row to the next, if rows are padded", "bytes",
                     "", 0, most, true});
  }

  // A record must fit closely, since that is the only sign of a wrong format or width.
  HEADRACE_FN const char* check(Shape bytes) const {
    if (width == 0 || height == 0) return "needs `width` and `height`; give the frame's, in pixels";
    if (row_bits() < u64{width} * bits()) {
      return "`stride` is shorter than a row of this `width` and `format`; give it in bytes, or "
             "leave it out";
    }
    if (bytes.size() < end_of_row(height - 1)) {
      return "a record has too few bytes for this `format`, `width`, `height` and `stride`; "
             "correct them, or the source's `shape`";
    }
    // The last row may keep its padding, and the last packed pixels may fill their group of bytes.
    const u64 group_bits = bits() == 10 ? 40 : bits() == 12 ? 24 : 8;
    if (bytes.size() > round_up(height * row_bits(), stride != 0 ? 8 : group_bits) / 8) {
      return "a record has too many bytes for this `format`, `width` and `height`; correct them, "
             "or give `stride` if rows are padded";
    }
    return nullptr;
  }

  HEADRACE_FN u32 output_full_scale(u32 /*input*/) const { return greatest(); }
  HEADRACE_FN Shape output_shape(Shape /*bytes*/) const { return {height, width}; }
  HEADRACE_FN u32 items(Shape /*bytes*/) const { return height; }
  HEADRACE_FN Range reads(Part part) const {
    return {u32(part.items.first * row_bits() / 8), u32(end_of_row(part.items.last) - 1)};
  }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u8> in, Out<u16> out, Part part) const {
    const auto unpack = [in, each = bits(), pitch = u32(row_bits()), mask = greatest(),
                         high_first = format == Format::mono12_packed](detail::PixelRun run,
                                                                       u16* to) {
      const u32 start = run.row * pitch + run.column * each;
      const u8* from = detail::address_in(in, start / 8);
      if (each == 8) {
        for (u64 k = 0; k < run.count; ++k) to[k] = from[k];
      } else if (each == 16) {
        for (u64 k = 0; k < run.count; ++k) to[k] = u16(word_at(from + 2 * k) & mask);
      } else {
        // A CPU has vector code for pairs of pixels that fill three bytes.
        const u32 pairs = !detail::gpu_code && each == 12 && start % 8 == 0 ? run.count / 2 : 0;
        for (u64 pair = 0; pair < pairs; ++pair) {
          to[2 * pair] = u16(packed_at(from + 3 * pair, 0, high_first) & mask);
          to[2 * pair + 1] = u16(packed_at(from + 3 * pair, 12, high_first));
        }
        for (u32 k = 2 * pairs, bit = start % 8 + 24 * pairs; k < run.count; ++k, bit += each) {
          to[k] = u16(packed_at(from, bit, high_first) & mask);
        }
      }
    };
    detail::fill_rows<detail::long_run>(team, part, out, unpack);
  }

 private:
  HEADRACE_FN static u32 word_at(const u8* bytes) { return bytes[0] | u32{bytes[1]} << 8; }

  // A packed pixel lies in two bytes, low bits first. Only the first of a Mono12Packed pair
  // differs: it has its high bits in the first byte, and its low four in the second.
  HEADRACE_FN static u32 packed_at(const u8* bytes, u32 bit, bool high_first) {
    const u32 word = word_at(bytes + bit / 8);
    return high_first && bit % 8 == 0 ? word << 4 | (word >> 8 & 15) : word >> bit % 8;
  }

  // The bits that hold a pixel's value, and those that it takes up.
  HEADRACE_FN u32 depth() const {
    if (format <= Format::mono16) return 8 + 2 * u32(format);
    return format == Format::mono10p ? 10 : 12;
  }
  HEADRACE_FN u32 greatest() const { return (1U << depth()) - 1; }
  HEADRACE_FN u32 bits() const {
    return format <= Format::mono16 ? round_up(depth(), 8U) : depth();
  }

  // Without a stride, a packed row may begin in the middle of a byte.
  HEADRACE_FN u64 row_bits() const { return stride != 0 ? u64{stride} * 8 : u64{width} * bits(); }
  HEADRACE_FN u64 end_of_row(u32 row) const {
    return divide_up<u64>(row * row_bits() + u64{width} * bits(), 8);
  }
};

}  // namespace headrace
