// An oscillator's phase as a 64-bit fraction of a cycle, which wraps exactly however long it runs.
#pragma once

#include <headrace/stages/common/numbers.hpp>

namespace headrace::detail {

inline constexpr double two_pi = 0x1.921fb54442d18p2;

// For any finite number of cycles.
HEADRACE_FN u64 phase_of(double cycles) {
  const double size = greater(cycles, -cycles);
  const auto phase = u64((size + ceiling(-size)) * 0x1p64);
  return cycles < 0 ? 0 - phase : phase;
}

HEADRACE_FN constexpr double factorial(u32 n) {
  double product = 1;
  for (; n > 1; --n) product *= n;
  return product;
}

// `1 / power! - square / (power + 2)! + ...`, as far as `Real` needs for an angle up to pi / 4.
template <u32 power, class Real>
HEADRACE_FN Real alternating_series(Real square) {
  constexpr auto term = Real(1 / factorial(power));
  if constexpr (power >= (is_same<Real, float> ? 8 : 16)) {
    return term;
  } else {
    return term - square * alternating_series<power + 2>(square);
  }
}

// The point at this phase on the unit circle. It has no branch and no call, so a loop of these
// vectorises, and both processors get the same bits.
template <class Real>
HEADRACE_FN Complex<Real> phasor(u64 phase) {
  const auto high = u32(phase >> 32);
  const u32 quadrant = (high + (1U << 29)) >> 30;
  auto rest = Real(i32(high - (quadrant << 30)));
  if constexpr (is_same<Real, double>) rest += i32(u32(phase) >> 1) * 0x1p-31;
  const Real angle = rest * Real(two_pi * 0x1p-32);
  const Real along = alternating_series<0>(angle * angle);
  const Real across = angle * alternating_series<1>(angle * angle);
  const Real re = quadrant % 2 != 0 ? across : along;
  const Real im = quadrant % 2 != 0 ? along : across;
  return {((quadrant + 1) & 2) != 0 ? -re : re, (quadrant & 2) != 0 ? -im : im};
}

}  // namespace headrace::detail
