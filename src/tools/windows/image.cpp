// The filters that prepare a frame for the search for spots.
#include "tools/windows/image.hpp"

#include <cmath>
#include <functional>
#include <iterator>

namespace headrace::detail {
namespace {

// A Gaussian spot with a sigma of half a pixel rises 7.4 times as far above its neighbours as they
// do above the corners.
constexpr float steepest_spot = 10;

// The result is transposed, so that a second call does the columns.
Image mean_along_rows(const Image& image, int radius) {
  Image means{image.height, image.width};
  std::vector<double> sums(image.width + 1);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) sums[x + 1] = sums[x] + image.at(x, y);
    for (int x = 0; x < image.width; ++x) {
      const int reach = std::min({radius, x, image.width - 1 - x});
      means.at(y, x) = float((sums[x + reach + 1] - sums[x - reach]) / (2 * reach + 1));
    }
  }
  return means;
}

// The index `step` away from `at`, mirrored at an edge.
int neighbour(int at, int step, int size) {
  return at + step < 0 || at + step >= size ? at - step : at + step;
}

}  // namespace

Image levelled(const std::vector<double>& frame, int width) {
  Image image{width, int(frame.size() / width)};
  std::vector<double> finite;
  std::ranges::copy_if(frame, std::back_inserter(finite),
                       [](double v) { return std::isfinite(v); });
  if (finite.empty()) return image;
  const auto middle = finite.begin() + std::ssize(finite) / 2;
  std::ranges::nth_element(finite, middle);
  const auto [least, most] = std::ranges::minmax(finite);
  if (least == most) return image;
  std::ranges::transform(frame, image.pixels.begin(), [&, span = most / 2 - least / 2](double v) {
    return std::isfinite(v) ? float((v / 2 - *middle / 2) / span) : 0;
  });
  return image;
}

Image despiked(const Image& image) {
  Image clean = image;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const auto at = [&](int right, int down) {
        return image.at(neighbour(x, right, image.width), neighbour(y, down, image.height));
      };
      // A spot has a bright neighbour on both axes, and a dark gap a dark one.
      const auto [low_x, high_x] = std::minmax({at(-1, 0), at(1, 0)});
      const auto [low_y, high_y] = std::minmax({at(0, -1), at(0, 1)});
      const auto [floor, top] = std::minmax({at(-1, -1), at(1, -1), at(-1, 1), at(1, 1)});
      const float high = std::min(high_x, high_y);
      const float low = std::max(low_x, low_y);
      const float pixel = image.at(x, y);
      if (pixel - high > steepest_spot * std::abs(high - floor)) clean.at(x, y) = high;
      if (low - pixel > steepest_spot * std::abs(top - low)) clean.at(x, y) = low;
    }
  }
  return clean;
}

Image box_mean(const Image& image, int radius) {
  return mean_along_rows(mean_along_rows(image, radius), radius);
}

float brightest(const Image& image, std::size_t rank) {
  std::vector<float> values = image.pixels;
  const auto wanted = values.begin() + std::ptrdiff_t(rank);
  std::ranges::nth_element(values, wanted, std::greater{});
  return *wanted;
}

}  // namespace headrace::detail
