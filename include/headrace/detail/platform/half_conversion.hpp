// Converts between IEEE 754's 16-bit floating-point numbers, as bits, and wider ones.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail {

// Exact.
HEADRACE_FN float float_of_half(u16 half) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
#else
  const i32 magnitude = half & 0x7fff;
  // The exponent's bias goes from 15 to 127, and that of an infinity or a NaN from 31 to 255.
  const u32 normal = (magnitude << 13) + ((magnitude < 0x7c00 ? 127 - 15 : 255 - 31) << 23);
  const u32 subnormal = bit_cast<u32>(float(magnitude) * 0x1p-24F);
  // A mask, unlike a branch around a multiplication, lets a loop be vectorised.
  const u32 if_subnormal = 0 - u32{magnitude < 0x400};
  return bit_cast<float>((subnormal & if_subnormal) | (normal & ~if_subnormal) |
                         (half & 0x8000U) << 16);
#endif
}

// Rounds a float or a double once, to the nearest with ties to even. From 65520 on that is
// infinity.
template <class Real>
HEADRACE_FN u16 nearest_half(Real value) {
  constexpr bool is_double = is_same<Real, double>;
#ifdef __CUDA_ARCH__
  u16 half;
  if constexpr (is_double) {
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half) : "d"(value));
  } else {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  }
  return half;
#else
  using Bits = typename Choose<is_double, u64, u32>::Type;
  constexpr u32 fraction_bits = is_double ? 52 : 23;
  constexpr u32 dropped = fraction_bits - 10;
  constexpr Bits least_normal = bit_cast<Bits>(Real(0x1p-14));
  const Bits magnitude = bit_cast<Bits>(value) & ~Bits{0} >> 1;
  const Bits sign = bit_cast<Bits>(value) >> (8 * sizeof(Bits) - 16) & 0x8000;

  // Numbers near `pivot` lie as far apart as subnormal halves do, so adding it rounds.
  constexpr Real pivot = Real(Bits{1} << fraction_bits) * Real(0x1p-24);
  const Bits subnormal = bit_cast<Bits>(bit_cast<Real>(magnitude) + pivot) - bit_cast<Bits>(pivot);
  // A carry out of the fraction raises the exponent, as it should.
  const Bits rounding = (Bits{1} << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
  const Bits normal =
      lesser<Bits>(((magnitude - least_normal + rounding) >> dropped) + 0x400, 0x7c00);

  const Bits if_subnormal = 0 - Bits{magnitude < least_normal};
  const Bits if_nan = magnitude > bit_cast<Bits>(Real(infinity)) ? 0x200 : 0;
  return u16((subnormal & if_subnormal) | (normal & ~if_subnormal) | if_nan | sign);
#endif
}

}  // namespace headrace::detail
