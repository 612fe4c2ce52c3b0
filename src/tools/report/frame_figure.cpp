// Draws a frame as a grey image, with a cross on each centroid.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "tools/report/chart.hpp"
#include "tools/report/figures.hpp"
#include "tools/report/picture.hpp"

namespace headrace::detail {
namespace {

constexpr u64 longest_side = 640;
constexpr u64 most_crosses = 10'000;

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
  const auto shade = [black = black, white = white](double value) {
    return std::sqrt((value / 2 - black / 2) / (white / 2 - black / 2));
  };
  chart.draw(image_of(picture, shade, chart.x(double(picture.columns * step) - 0.5),
                      chart.y(double(picture.rows * step) - 0.5)));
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
