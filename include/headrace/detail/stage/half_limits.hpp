// `std::numeric_limits<f16>`, without which a generic stage would get zeros. It has a file of its
// own, so that the GPU's compiler reads <limits> only for a user's stage.
#pragma once

#include <headrace/detail/stage/half.hpp>
#include <limits>

// NOLINTBEGIN(readability-identifier-naming): the standard gives these names.
template <>
struct std::numeric_limits<headrace::f16> {
  static constexpr bool is_specialized = true;
  static constexpr bool is_integer = false;
  static constexpr bool is_signed = true;
  static constexpr bool has_infinity = true;
  static constexpr bool has_quiet_NaN = true;
  static constexpr int digits = 11;

  static constexpr headrace::f16 max() { return headrace::f16::from_bits(0x7bff); }
  static constexpr headrace::f16 min() { return headrace::f16::from_bits(0x0400); }
  static constexpr headrace::f16 lowest() { return headrace::f16::from_bits(0xfbff); }
  static constexpr headrace::f16 epsilon() { return headrace::f16::from_bits(0x1400); }
  static constexpr headrace::f16 denorm_min() { return headrace::f16::from_bits(0x0001); }
  static constexpr headrace::f16 infinity() { return headrace::f16::from_bits(0x7c00); }
  static constexpr headrace::f16 quiet_NaN() { return headrace::f16::from_bits(0x7e00); }
};
// NOLINTEND(readability-identifier-naming)
