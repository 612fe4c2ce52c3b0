// A regular grid of points, and a first estimate of one from an image.
#pragma once

#include <complex>
#include <optional>

#include "tools/windows/image.hpp"

namespace headrace::detail {

// x + iy.
using Point = std::complex<double>;

inline double cross(Point a, Point b) { return a.real() * b.imag() - a.imag() * b.real(); }

// A square, hexagonal or any other regular grid, at any angle.
struct Lattice {
  Point origin;
  Point along;  // to the next node of a row, rightward
  Point down;   // to the nearest of the next row

  Point at(int i, int j) const { return origin + double(i) * along + double(j) * down; }
  double pitch() const { return std::min(std::abs(along), std::abs(down)); }
};

// The grid on which the image's light repeats, to a fraction of a pixel for each step. The origin
// and its neighbours (1, 0), (0, 1) and (1, 1) are bright spots. The image's background is 0.
std::optional<Lattice> estimate_lattice(const Image& light);

}  // namespace headrace::detail
