// The functions that networks call most, in the form that is quickest on each processor. The CPU's
// for float32 have no branch and no call, so that their loops vectorise. They are within about two
// units of the last place.
#pragma once

#include <cmath>
#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

template <class Real>
inline constexpr bool has_own_activations = !gpu_code && is_same<Real, float>;

// e^x is 2^k * e^r, where r is at most half of ln 2. NaN passes through the clamps.
HEADRACE_FN float polynomial_exponential(float x) {
  x = x < -104.0F ? -104.0F : x;
  x = x > 89.0F ? 89.0F : x;
  // Adding this rounds to a whole number, and leaves that in the low bits.
  constexpr float rounder = 0x1.8p23F;
  const float shifted = x * 1.44269504F + rounder;
  const float k = shifted - rounder;
  // The first part of ln 2 is so short that its product is exact.
  const float r = (x - k * 0x1.62e4p-1F) - k * 1.42860682e-6F;
  const float square = r * r;
  const float low = 1.0F / 2 + r * (1.0F / 6);
  const float middle = 1.0F / 24 + r * (1.0F / 120);
  const float high = 1.0F / 720 + r * (1.0F / 5040);
  const float series = 1 + (r + square * (low + square * (middle + square * high)));
  // 2^k comes in two factors, so that results overflow and become subnormal as they should.
  const u32 exponents = bit_cast<u32>(shifted) - bit_cast<u32>(rounder) + 2 * 127;
  return series * bit_cast<float>(exponents / 2 << 23) *
         bit_cast<float>((exponents - exponents / 2) << 23);
}

template <class Real>
HEADRACE_FN Real exponential(Real x) {
  if constexpr (has_own_activations<Real>) {
    return polynomial_exponential(x);
  } else {
    return std::exp(x);
  }
}

template <class Real>
HEADRACE_FN Real sigmoid(Real x) {
  if constexpr (has_own_activations<Real>) {
    const float small = exponential(-std::fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
  } else {
#ifdef __CUDA_ARCH__
    // The exact division branches. This one is within two units of the last place.
    if constexpr (is_same<Real, float>) return __fdividef(1.0F, 1.0F + exponential(-x));
#endif
    return 1 / (1 + exponential(-x));
  }
}

template <class Real>
HEADRACE_FN Real hyperbolic_tangent(Real x) {
  if constexpr (has_own_activations<Real>) {
    // Near 0 it is Lambert's continued fraction, and elsewhere 1 - 2 / (e^2x + 1).
    const float size = std::fabs(x);
    const float square = size * size;
    const bool is_near = size < 0.75F;
    const float near_above = size * square * (315 + 14 * square);
    const float near_below = 945 + square * (420 + 15 * square);
    const float far_below = exponential(2 * size) + 1;
    const float shortfall = (is_near ? near_above : 2) / (is_near ? near_below : far_below);
    return std::copysign((is_near ? size : 1) - shortfall, x);
  } else {
    return std::tanh(x);
  }
}

}  // namespace headrace::detail
