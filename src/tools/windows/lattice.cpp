// Estimates a grid's steps as the nearest peaks of the image's autocorrelation. Every spot adds to
// those, so faint spots, holes and the pupil's outline matter little.
#include "tools/windows/lattice.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

namespace headrace::detail {
namespace {

using Complex = std::complex<float>;

constexpr int longest_step = 512;
// With the longest step, this fills a transform of 2048.
constexpr int most_side = 1536;
// As a fraction of the autocorrelation at zero shift. Four spots reach 0.5, and noise stays near 0.
constexpr float least_contrast = 0.25F;

// The Fourier transform of each row. The result is transposed, so that a second call does the
// columns.
std::vector<Complex> transform_rows(std::vector<Complex> rows, std::size_t size) {
  std::vector<Complex> twiddles(size / 2);
  for (std::size_t k = 0; k < twiddles.size(); ++k) {
    twiddles[k] = Complex(std::polar(1.0, -2 * std::numbers::pi * double(k) / double(size)));
  }
  const std::size_t count = rows.size() / size;
  std::vector<Complex> result(rows.size());
  for (std::size_t r = 0; r < count; ++r) {
    Complex* row = &rows[r * size];
    for (std::size_t half = size / 2, stride = 1; half > 0; half /= 2, stride *= 2) {
      for (Complex* low = row; low != row + size; low += 2 * half) {
        for (std::size_t k = 0; k < half; ++k) {
          const Complex difference = low[k] - low[k + half];
          low[k] += low[k + half];
          low[k + half] = difference * twiddles[k * stride];
        }
      }
    }
    // The butterflies leave the frequencies in bit-reversed order.
    for (std::size_t k = 0, reversed = 0; k < size; ++k) {
      result[reversed * count + r] = row[k];
      for (std::size_t bit = size / 2; bit != 0 && ((reversed ^= bit) & bit) == 0;) bit /= 2;
    }
  }
  return result;
}

// The part of a large image about its centre of light.
Image cropped(const Image& light) {
  Point moment;
  double total = 0;
  for (int y = 0; y < light.height; ++y) {
    for (int x = 0; x < light.width; ++x) {
      moment += double(light.at(x, y)) * Point(x, y);
      total += light.at(x, y);
    }
  }
  const Point centre = total > 0 ? moment / total : moment;
  Image part{std::min(light.width, most_side), std::min(light.height, most_side)};
  const int left = std::clamp(int(centre.real()) - part.width / 2, 0, light.width - part.width);
  const int top = std::clamp(int(centre.imag()) - part.height / 2, 0, light.height - part.height);
  for (int y = 0; y < part.height; ++y) {
    for (int x = 0; x < part.width; ++x) part.at(x, y) = light.at(left + x, top + y);
  }
  return part;
}

class Autocorrelation {
 public:
  explicit Autocorrelation(const Image& image)
      : reach_x_(std::min(image.width * 2 / 3, longest_step)),
        reach_y_(std::min(image.height * 2 / 3, longest_step)),
        width_(std::bit_ceil(std::size_t(image.width) + reach_x_)),
        height_(std::bit_ceil(std::size_t(image.height) + reach_y_)),
        values_(width_ * height_) {
    for (int y = 0; y < image.height; ++y) {
      for (int x = 0; x < image.width; ++x) values_[y * width_ + x] = image.at(x, y);
    }
    values_ = transform_rows(transform_rows(std::move(values_), width_), height_);
    for (Complex& value : values_) value = std::norm(value);
    // The power is real and even, so its transform is also its inverse.
    values_ = transform_rows(transform_rows(std::move(values_), width_), height_);
  }

  // The peaks that a single step of a grid would make, shortest first.
  std::vector<Point> steps() const {
    std::vector<std::pair<Point, float>> peaks;
    float best = 0;
    for (int y = 0; y < reach_y_; ++y) {
      for (int x = y == 0 ? 1 : 1 - reach_x_; x < reach_x_; ++x) {
        // Half a step lands between the spots, and half of two steps on them.
        const float between = (at(x / 2, y / 2) + at(x - x / 2, y - y / 2)) / 2;
        const float contrast = at(x, y) - between;
        if (contrast <= std::max(least_contrast * (at(0, 0) - between), 0.01F * at(0, 0))) continue;
        if (!is_peak(x, y, 1) || !is_peak(x, y, int(std::hypot(x, y) / 16))) continue;
        peaks.emplace_back(Point(x + vertex_of(at(x - 1, y), at(x, y), at(x + 1, y)),
                                 y + vertex_of(at(x, y - 1), at(x, y), at(x, y + 1))),
                           contrast);
        best = std::max(best, contrast);
      }
    }
    std::vector<Point> steps;
    for (const auto& [step, contrast] : peaks) {
      if (contrast >= best / 4) steps.push_back(step);
    }
    std::ranges::stable_sort(steps, {}, [](Point step) { return std::abs(step); });
    return steps;
  }

 private:
  float at(int x, int y) const {
    return values_[(y & (height_ - 1)) * width_ + (x & (width_ - 1))].real();
  }

  bool is_peak(int x, int y, int radius) const {
    for (int v = y - radius; v <= y + radius; ++v) {
      for (int u = x - radius; u <= x + radius; ++u) {
        if (at(u, v) > at(x, y)) return false;
      }
    }
    return true;
  }

  // The offset of the vertex of the parabola through three values.
  static double vertex_of(double before, double here, double after) {
    const double bend = 2 * here - before - after;
    return bend > 0 ? (after - before) / (2 * bend) : 0;
  }

  int reach_x_;
  int reach_y_;
  std::size_t width_;
  std::size_t height_;
  std::vector<Complex> values_;
};

// Rows run along the shortest step that points most nearly to the right. A small bias settles the
// ties of a grid at 30 or 45 degrees.
Lattice oriented(Point a, Point b) {
  const std::array steps{a, -a, b, -b, a + b, -a - b, a - b, b - a};
  const auto angle = [longest = 1.15 * std::abs(b)](Point step) {
    return std::abs(step) <= longest ? std::abs(std::arg(step) - 0.1) : 4;
  };
  const Point along = std::ranges::min(steps, {}, angle);
  const auto length = [&](Point step) {
    return cross(along, step) > std::abs(cross(a, b)) / 2 ? std::abs(step) : HUGE_VAL;
  };
  return {{}, along, std::ranges::min(steps, {}, length)};
}

// The origin whose cell has the most light in its four corners, which one bright blemish cannot
// fake.
Point brightest_corner(const Image& light, const Lattice& lattice) {
  const auto whole = [](Point p) {
    return std::pair(int(std::lround(p.real())), int(std::lround(p.imag())));
  };
  const std::array corners{whole({}), whole(lattice.along), whole(lattice.down),
                           whole(lattice.at(1, 1))};
  Point best;
  float most = 0;
  for (int y = 0; y < light.height; ++y) {
    for (int x = 0; x < light.width; ++x) {
      float sum = 0;
      for (const auto& [right, down] : corners) {
        if (light.contains(x + right, y + down)) sum += light.at(x + right, y + down);
      }
      if (sum <= most) continue;
      most = sum;
      best = Point(x, y);
    }
  }
  return best;
}

}  // namespace

std::optional<Lattice> estimate_lattice(const Image& light) {
  const std::vector<Point> steps = Autocorrelation(cropped(light)).steps();
  const auto second = std::ranges::find_if(steps, [&](Point step) {
    return std::abs(cross(steps[0], step)) > 0.6 * std::abs(steps[0] * step);
  });
  if (second == steps.end() || std::abs(*second) > 3 * std::abs(steps[0])) return std::nullopt;
  Lattice lattice = oriented(steps[0], *second);
  lattice.origin = brightest_corner(box_mean(light, int(lattice.pitch() / 8)), lattice);
  return lattice;
}

}  // namespace headrace::detail
