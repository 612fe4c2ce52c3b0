// Further float32 functions for the CPU, whose loops vectorise where the C library's do not. They
// work in float64, and so are within a unit of the last place.
#pragma once

#include <cmath>
#include <headrace/detail/platform/arithmetic.hpp>
#include <numbers>

namespace headrace::detail::model {

// Adding this rounds to a whole number, and leaves that in the low bits.
inline constexpr double rounder = 0x1.8p52;

// x is 2^k * m, where m is within a factor of sqrt(2) from 1, and ln m is 2 atanh((m - 1) / (m +
// 1)).
inline float scaled_logarithm(float x, double scale) {
  constexpr u64 bias = u64{1024} << 52;
  const u64 bits = bit_cast<u64>(double{x});
  const u64 exponent = (bits - bit_cast<u64>(std::numbers::sqrt2 / 2) + bias) >> 52;
  const double k = bit_cast<double>(bit_cast<u64>(rounder) + exponent) - (rounder + 1024);
  const auto m = bit_cast<double>(bits - (exponent << 52) + bias);
  const double s = (m - 1) / (m + 1);
  const double z = s * s;
  const double series = (2 + z * (2.0 / 3)) + z * z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9)));
  const auto usual = float((k * std::numbers::ln2 + s * series) * scale);
  const float at_edge = x == 0 ? float(-infinity) : x < 0 ? float(not_a_number) : x;
  return all_of(x > 0, x < float(infinity)) ? usual : at_edge;
}

// The arguments of `shifted_sine` stay below this.
inline constexpr float most_shifted_sine = 0x1p19F;

// sin(x + shift * pi), where `shift` is 0 or a half.
inline float shifted_sine(float x, double shift) {
  const double shifted = (x * std::numbers::inv_pi + shift) + rounder;
  const double k = (shifted - rounder) - shift;
  // The first part of pi is so short that its product is exact.
  const double r = (x - k * 0x1.921fb544p1) - k * 0x1.0b4611a626331p-33;
  const double z = r * r;
  const double low = -1.0 / 6 + z * (1.0 / 120);
  const double middle = -1.0 / 5040 + z * (1.0 / 362880);
  const double high = -1.0 / 39916800 + z * (1.0 / 6227020800);
  const double sine = r * (1 + z * (low + z * z * (middle + z * z * high)));
  return float(bit_cast<double>(bit_cast<u64>(sine) ^ (bit_cast<u64>(shifted) << 63)));
}

// atan2(y, x), from the series for an angle of up to an eighth of pi.
inline float angle_of(float y, float x) {
  using std::numbers::pi;
  const bool is_steep = std::fabs(y) > std::fabs(x);
  const double least = std::fabs(is_steep ? x : y);
  const double most = std::fabs(is_steep ? y : x);
  const bool is_diagonal = least > most * (std::numbers::sqrt2 - 1);
  const double ratio = (is_diagonal ? least - most : least) / (is_diagonal ? least + most : most);
  // Two zeros or two infinities have no ratio.
  const double t = least == most ? 0 : ratio;
  const double z = t * t;
  const double square = z * z;
  const double low = (1 - z * (1.0 / 3)) + square * (1.0 / 5 - z * (1.0 / 7));
  const double high =
      (1.0 / 9 - z * (1.0 / 11)) + square * (1.0 / 13 - z * (1.0 / 15) + square * (1.0 / 17));
  const double start = (u32{is_diagonal} | u32{least == infinity}) != 0 ? pi / 4 : 0;
  const double flat = start + t * (low + square * square * high);
  const double right = is_steep ? pi / 2 - flat : flat;
  return std::copysign(float(std::copysign(1.0F, x) < 0 ? pi - right : right), y);
}

inline float magnitude_of(float a, float b) {
  const auto usual = float(std::sqrt(double{a} * a + double{b} * b));
  const bool is_finite = all_of(std::fabs(a) != float(infinity), std::fabs(b) != float(infinity));
  return is_finite ? usual : float(infinity);
}

}  // namespace headrace::detail::model
