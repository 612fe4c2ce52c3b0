// Implements the reference frame stages, and generates the frames that they are tested on.
#include "reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <headrace/stages/frames/spot.hpp>
#include <stdexcept>

namespace headrace::test {
namespace {

// Calls `visit(x, y)` for each pixel.
void each_pixel(Shape shape, const std::function<void(int x, int y)>& visit) {
  for (u32 i = 0; i < shape.size(); ++i) visit(int(i % shape.columns), int(i / shape.columns));
}

Numbers columns_of(const Spot& spot) {
  return {spot.window,  spot.x,          spot.y,       spot.flux,      spot.sigma_x,
          spot.sigma_y, spot.covariance, spot.maximum, spot.saturated, spot.flags};
}

}  // namespace

Image filled(Shape shape, double value) { return {shape, Numbers(shape.size(), value)}; }

Image noisy(Shape shape, double least, double most, u32 seed) {
  return {shape, noise(shape.size(), least, most, seed)};
}

Image uneven_flat(Shape shape, u32 seed) {
  Image flat = noisy(shape, 49, 150, seed);
  for (double& pixel : flat.pixels) pixel = pixel < 50 ? 0 : pixel / 100;
  return flat;
}

Numbers packed(const Image& image, const std::string& format, u32 stride) {
  const u32 depth = std::stoi(format.substr(4));
  const bool pairs = format == "Mono12Packed";
  const u32 bits = pairs || format.back() == 'p' ? depth : round_up(depth, 8U);
  const u32 row_bits = stride != 0 ? 8 * stride : bits * image.shape.columns;
  std::vector<u8> bytes(divide_up(row_bits * image.shape.rows, 8U), 255);
  each_pixel(image.shape, [&](u32 x, u32 y) {
    const u32 start = y * row_bits + x * bits;
    const bool leads_pair = pairs && (stride != 0 ? x : y * image.shape.columns + x) % 2 == 0;
    for (u32 bit = 0; bit < depth; ++bit) {
      const u32 at = start + (leads_pair ? (bit + 8) % 12 : bit);
      if ((u32(image.at(x, y)) >> bit & 1) == 0) bytes[at / 8] &= ~(1 << at % 8);
    }
  });
  return {bytes.begin(), bytes.end()};
}

Image cut(const Image& image, u32 x, u32 y, Shape region) {
  Image part = filled(region, 0);
  each_pixel(region, [&](u32 i, u32 j) { part.at(i, j) = image.at(x + i, y + j); });
  return part;
}

Image binned(const Image& image, Shape bin) {
  Image sums = filled({image.shape.rows / bin.rows, image.shape.columns / bin.columns}, 0);
  each_pixel(image.shape,
             [&](u32 x, u32 y) { sums.at(x / bin.columns, y / bin.rows) += image.at(x, y); });
  return sums;
}

Image corrected(Image image, const Image& dark, const Image& flat) {
  each_pixel(image.shape, [&](u32 x, u32 y) {
    image.at(x, y) = flat.at(x, y) == 0 ? 0 : (image.at(x, y) - dark.at(x, y)) / flat.at(x, y);
  });
  return image;
}

Image thresholded(Image image, double level, bool subtract) {
  for (double& pixel : image.pixels) pixel = pixel <= level ? 0 : pixel - (subtract ? level : 0);
  return image;
}

Image repaired(const Image& image, const Image& mask) {
  Image result = image;
  each_pixel(image.shape, [&](int x, int y) {
    if (mask.at(x, y) == 0) return;
    double sum = 0;
    double count = 0;
    for (u32 reach = 1; count == 0; ++reach) {
      each_pixel({2 * reach + 1, 2 * reach + 1}, [&](int i, int j) {
        const u32 column = x + i - reach;
        const u32 row = y + j - reach;
        if (column >= image.shape.columns || row >= image.shape.rows) return;
        if (mask.at(column, row) == 0) sum += image.at(column, row), ++count;
      });
    }
    result.at(x, y) = sum / count;
  });
  return result;
}

Image convolved(const Image& image, const Image& kernel) {
  Image result = filled(image.shape, 0);
  each_pixel(kernel.shape, [&](int i, int j) {
    const int right = i - int(kernel.shape.columns / 2);
    const int down = j - int(kernel.shape.rows / 2);
    each_pixel(image.shape, [&](int x, int y) {
      result.at(x, y) +=
          kernel.at(i, j) * image.at(std::clamp(x - right, 0, int(image.shape.columns) - 1),
                                     std::clamp(y - down, 0, int(image.shape.rows) - 1));
    });
  });
  return result;
}

Value table_of(const Boxes& boxes) {
  Numbers table;
  for (const Box& box : boxes) table.insert(table.end(), {box.x, box.y, box.width, box.height});
  return {table, 4};
}

Boxes lenslets(Shape frame, double pitch, bool hexagonal) {
  const double row_pitch = hexagonal ? pitch * std::sqrt(0.75) : pitch;
  const double radius = std::min(frame.rows, frame.columns) / 2.0 - pitch;
  Boxes boxes;
  each_pixel({u32(frame.rows / row_pitch), u32(frame.columns / pitch)}, [&](int i, int j) {
    const Box box{0.13 + pitch * (i + (hexagonal ? j % 2 * 0.5 : 0)), 0.41 + row_pitch * j, pitch,
                  row_pitch};
    const double away =
        std::hypot(box.centre_x() - frame.columns / 2.0, box.centre_y() - frame.rows / 2.0);
    if (radius / 4 < away && away < radius) boxes.push_back(box);
  });
  return boxes;
}

Spot spot_in(const Image& weights, const Box& box) {
  struct Pixel {
    double x, y, weight;
  };
  const auto is_within = [](double centre, double first, double extent) {
    return first - 0.5 <= centre && centre < first - 0.5 + extent;
  };
  std::vector<Pixel> pixels;
  for (u32 y = 0; y < weights.shape.rows; ++y) {
    for (u32 x = 0; is_within(y, box.y, box.height) && x < weights.shape.columns; ++x) {
      if (is_within(x, box.x, box.width))
        pixels.push_back({double(x), double(y), weights.at(x, y)});
    }
  }
  Spot spot{};
  spot.maximum = -inf;
  for (const auto [x, y, weight] : pixels) {
    spot.flux += weight, spot.x += weight * x, spot.y += weight * y;
    spot.maximum = std::max(spot.maximum, weight);
  }
  if (spot.flux <= 0) {
    spot.x = box.centre_x(), spot.y = box.centre_y(), spot.flags = CentroidFlag::no_flux;
    return spot;
  }
  spot.x /= spot.flux, spot.y /= spot.flux;
  for (const auto [x, y, weight] : pixels) {
    spot.sigma_x += weight / spot.flux * (x - spot.x) * (x - spot.x);
    spot.sigma_y += weight / spot.flux * (y - spot.y) * (y - spot.y);
    spot.covariance += weight / spot.flux * (x - spot.x) * (y - spot.y);
  }
  if (spot.sigma_x < 0 || spot.sigma_y < 0) spot.flags = CentroidFlag::negative_variance;
  if (is_outside(spot, box)) spot.flags += CentroidFlag::outside;
  spot.sigma_x = std::sqrt(spot.sigma_x), spot.sigma_y = std::sqrt(spot.sigma_y);
  return spot;
}

bool is_outside(const Spot& spot, const Box& box) {
  const auto is_past = [](double position, double start, double length) {
    return position < std::ceil(start - 0.5) - 0.5 ||
           position > std::ceil(start + length - 0.5) - 0.5;
  };
  return is_past(spot.x, box.x, box.width) || is_past(spot.y, box.y, box.height);
}

Spot spot_in(const Image& weights) {
  return spot_in(weights, {0, 0, double(weights.shape.columns), double(weights.shape.rows)});
}

std::vector<Spot> spots_of(const Numbers& columns) {
  std::vector<Spot> spots;
  for (const double* at = columns.data(); at != columns.data() + columns.size(); at += 10) {
    spots.push_back({at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9]});
  }
  return spots;
}

testing::AssertionResult same_spot(const Spot& got, const Spot& wanted) {
  const Numbers mine = columns_of(got);
  const Numbers right = columns_of(wanted);
  for (u32 i = 0; i < mine.size(); ++i) {
    testing::AssertionResult result = same({mine[i]}, {right[i]}, 1e-9 * (1 + std::abs(right[i])));
    if (!result) return result << ", in column " << i << " of window " << wanted.window;
  }
  return testing::AssertionSuccess();
}

Settings with(Settings settings, const Settings& more) {
  for (const auto& [name, value] : more) settings.insert_or_assign(name, value);
  return settings;
}

Numbers recorded_bytes(const std::string& name, u32 offset, u32 count) {
  const char* folder = std::getenv("HEADRACE_TEST_DATA");
  if (folder == nullptr) return {};
  std::vector<u8> bytes(count);
  std::ifstream file(std::string(folder) + "/" + name, std::ios::binary);
  if (!file.seekg(offset).read(reinterpret_cast<char*>(bytes.data()), count)) {
    throw std::runtime_error("cannot read " + name);
  }
  return {bytes.begin(), bytes.end()};
}

}  // namespace headrace::test
