// A frame in the host's memory, and the filters that finding its spots takes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace headrace::detail {

struct Image {
  int width = 0;
  int height = 0;
  std::vector<float> pixels = std::vector<float>(std::size_t(width) * height);

  bool contains(int x, int y) const { return x >= 0 && x < width && y >= 0 && y < height; }
  float& at(int x, int y) { return pixels[std::size_t(y) * width + x]; }
  float at(int x, int y) const { return pixels[std::size_t(y) * width + x]; }
  // Clamps the coordinates to the image.
  float nearest(int x, int y) const {
    return at(std::clamp(x, 0, width - 1), std::clamp(y, 0, height - 1));
  }
};

// Rescales a frame to arbitrary units, with the median at 0. A pixel that is not finite becomes 0.
Image levelled(const std::vector<double>& frame, int width);

// Removes hot and dead pixels, alone or in a row or a column.
Image despiked(const Image& image);

// Each pixel's mean over a square about it. The square shrinks at the edges, so a ramp is kept.
Image box_mean(const Image& image, int radius);

// The value that `rank` pixels exceed.
float brightest(const Image& image, std::size_t rank);

}  // namespace headrace::detail
