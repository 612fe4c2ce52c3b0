// Draws a frame as a grey image, with a cross on each centroid.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "tools/report/chart.hpp"
#include "tools/report/figures.hpp"

namespace headrace::detail {
namespace {

constexpr u64 longest_side = 640;
constexpr u64 most_crosses = 10'000;

struct Picture {
  u64 columns;
  u64 rows;
  std::vector<double> values;  // NaN where no pixel is finite
};

// Downsamples the frame. Each point is the brightest of `step` x `step` pixels, so that no spot is
// lost.
Picture reduced(Samples pixels, u64 columns, u64 rows, u64 step) {
  Picture picture{divide_up(columns, step), divide_up(rows, step), {}};
  picture.values.assign(picture.columns * picture.rows, std::nan(""));
  for (u64 i = 0; i < rows * columns; ++i) {
    double& value = picture.values[i / columns / step * picture.columns + i % columns / step];
    if (const double pixel = pixels[i]; std::isfinite(pixel)) value = std::fmax(value, pixel);
  }
  return picture;
}

// The values to show as black and as white. A few hot or dead pixels do not set the scale.
std::pair<double, double> black_and_white(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return {0, 0};
  std::ranges::sort(values);
  const double black = values[values.size() / 100];
  const double white = values[values.size() - 1 - values.size() / 20'000];
  return {black, white > black ? white : values.back()};
}

// BMP with a palette of greys: the one format that every browser shows and that needs no library.
std::string bitmap_of(const Picture& picture, double black, double white) {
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
    const double share = (picture.values[i] / 2 - black / 2) / (white / 2 - black / 2);
    bytes[header_bytes + i / picture.columns * stride + i % picture.columns] =
        char(share > 0 ? u8(255 * std::sqrt(std::min(share, 1.0))) : 0);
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

Markup cross_of(const Chart& chart, const Centroid& centroid, double arm) {
  const std::string path = "M" + place_text(chart.x(centroid.x) - arm) + " " +
                           place_text(chart.y(centroid.y)) + "h" + place_text(2 * arm) + "m" +
                           place_text(-arm) + " " + place_text(-arm) + "v" + place_text(2 * arm);
  const bool is_dark = (centroid.flags & CentroidFlag::no_flux) != 0;
  return tag(
      "path", {{"class", is_dark ? "centroid dark" : "centroid"}, {"d", path}},
      tag("title", "window " + number_text(centroid.window) + ": x " + short_text(centroid.x) +
                       ", y " + short_text(centroid.y) + ", flux " + short_text(centroid.flux)));
}

}  // namespace

Markup frame_figure(Samples pixels, u64 columns, std::span<const Centroid> centroids) {
  const u64 rows = pixels.size() / columns;
  if (rows == 0) return tag("p", "This frame is too wide to draw.");
  const u64 side = std::max(rows, columns);
  const u64 step = divide_up(side, longest_side);
  const Picture picture = reduced(pixels, columns, rows, step);
  const auto [black, white] = black_and_white(picture.values);

  // A pixel's centre lies at its whole coordinates.
  const double zoom = double(longest_side) / double(side);
  Chart chart(std::max(zoom * double(columns), 60.0), std::max(zoom * double(rows), 60.0),
              Axis::linear(-0.5, double(columns) - 0.5, u32(1 + 10 * columns / side), "x", 1),
              Axis::linear(double(rows) - 0.5, -0.5, u32(1 + 10 * rows / side), "y", 1));
  chart.draw(tag(
      "image", {{"width", chart.x(double(picture.columns * step) - 0.5)},
                {"height", chart.y(double(picture.rows * step) - 0.5)},
                {"preserveAspectRatio", "none"},
                {"href", "data:image/bmp;base64," + in_base64(bitmap_of(picture, black, white))}}));
  for (const Centroid& centroid : centroids.first(std::min(centroids.size(), most_crosses))) {
    chart.draw(cross_of(chart, centroid, centroids.size() > 100 ? 3 : 8));
  }
  std::string caption = "From " + short_text(black) + " in black to " + short_text(white) +
                        " in white, on a square-root scale.";
  if (!centroids.empty()) caption += " A cross marks each centroid; a blue one had no flux.";
  if (centroids.size() > most_crosses) {
    caption += " Only the first " + number_text(most_crosses) + " are marked.";
  }
  return chart.figure(caption);
}

}  // namespace headrace::detail
