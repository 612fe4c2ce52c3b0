// Scales a picture's values, and writes it into the page as a bitmap.
#include "tools/report/picture.hpp"

#include <algorithm>
#include <cmath>

namespace headrace::detail {
namespace {

// BMP with a palette of greys: the one format that every browser shows and that needs no library.
std::string bitmap_of(const Picture& picture, const Shade& shade) {
  constexpr u32 header_bytes = 14 + 40 + 256 * 4;
  const auto stride = u32(round_up<u64>(picture.columns, 4));
  const auto rows = u32(picture.rows);
  std::string bytes = "BM";
  const auto put = [&](u32 word) { bytes.append(reinterpret_cast<const char*>(&word), 4); };
  // A negative height puts the first row on top.
  for (const u32 word : {header_bytes + stride * rows, 0U, header_bytes, 40U, u32(picture.columns),
                         0 - rows, 1U | 8U << 16, 0U, stride * rows, 0U, 0U, 256U, 0U}) {
    put(word);
  }
  for (u32 grey = 0; grey < 256; ++grey) put(grey * 0x010101);
  bytes.resize(header_bytes + u64{stride} * rows);
  for (u64 i = 0; i < picture.values.size(); ++i) {
    const double share = shade(picture.values[i]);
    bytes[header_bytes + i / picture.columns * stride + i % picture.columns] =
        char(share > 0 ? u8(255 * std::min(share, 1.0)) : 0);
  }
  return bytes;
}

std::string in_base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (u64 at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    u32 bits = 0;
    for (u64 i = 0; i < group.size(); ++i) bits |= u32{u8(group[i])} << (16 - 8 * i);
    for (u64 i = 0; i < 4; ++i) text += i <= group.size() ? digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace

std::pair<double, double> black_and_white(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return {0, 0};
  std::ranges::sort(values);
  const double black = values[values.size() / 100];
  const double white = values[values.size() - 1 - values.size() / 20'000];
  return {black, white > black ? white : values.back()};
}

Markup image_of(const Picture& picture, const Shade& shade, double width, double height) {
  return tag("image", {{"width", width},
                       {"height", height},
                       {"preserveAspectRatio", "none"},
                       {"href", "data:image/bmp;base64," + in_base64(bitmap_of(picture, shade))}});
}

}  // namespace headrace::detail
