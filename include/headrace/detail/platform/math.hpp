// The few mathematical functions of the built-in stages, which then need not parse all of <cmath>.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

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
  const double estimate = a * inverse;
  return fma(fma(-b, estimate, a), inverse, estimate);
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

// `sum + a * b`, which only the GPU fuses.
template <class Real>
HEADRACE_FN Real add_product(Real sum, Real a, Real b) {
#ifdef __CUDA_ARCH__
  return fma(a, b, sum);
#else
  return sum + a * b;
#endif
}

}  // namespace headrace::detail
