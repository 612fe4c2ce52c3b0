// What stages need to know about types of number.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail {

// A parameter that lies between this and its negative is finite.
inline constexpr double largest = 0x1.fffffffffffffp1023;

HEADRACE_FN constexpr bool is_finite(double x) { return all_of(-infinity < x, x < infinity); }

// NaN for a negative number.
HEADRACE_FN double square_root(double x) {
#ifdef __CUDA_ARCH__
  return sqrt(x);
#else
  return __builtin_sqrt(x);
#endif
}

// `a / b`, where `b` and the result lie well inside float64's range. A GPU's own division branches
// for the ends of that range, which keeps several from overlapping.
HEADRACE_FN double quotient(double a, double b) {
#ifdef __CUDA_ARCH__
  double inverse;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(b));
  const double error = fma(-b, inverse, 1.0);
  inverse = fma(inverse, fma(error, error, error), inverse);
  inverse = fma(inverse, fma(-b, inverse, 1.0), inverse);
  const double near = a * inverse;
  return fma(fma(-b, near, a), inverse, near);
#else
  return a / b;
#endif
}

HEADRACE_FN double ceiling(double x) {
#ifdef __CUDA_ARCH__
  return ceil(x);
#else
  return __builtin_ceil(x);
#endif
}

// The narrower floating-point type that holds every `Sample` exactly.
template <class Sample>
using Real = typename Choose<sizeof(Sample) <= 2 || is_same<Sample, float>, float, double>::Type;

// The greatest value of a type, and the least.
template <class T>
HEADRACE_FN constexpr T top_of() {
  if constexpr (is_float<T>) {
    return T(infinity);
  } else {
    return T(~u64{0} >> (64 - 8 * sizeof(T) + (T(-1) < T(0) ? 1 : 0)));
  }
}

template <class T>
HEADRACE_FN constexpr T bottom_of() {
  if constexpr (is_float<T>) {
    return T(-infinity);
  } else {
    return T(~top_of<T>());
  }
}

}  // namespace headrace::detail
