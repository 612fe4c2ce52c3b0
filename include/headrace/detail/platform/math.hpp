// The few mathematical functions of the built-in stages, which then need not parse all of <cmath>.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

// A function of C's mathematical library, which both compilers have without a header.
#ifdef __CUDA_ARCH__
#define HEADRACE_LIBM(name) ::name
#else
#define HEADRACE_LIBM(name) __builtin_##name
#endif

namespace headrace::detail {

// NaN for a negative number.
HEADRACE_FN double square_root(double x) { return HEADRACE_LIBM(sqrt)(x); }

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

HEADRACE_FN double ceiling(double x) { return HEADRACE_LIBM(ceil)(x); }

template <class Real>
HEADRACE_FN Real sine(Real x) {
  if constexpr (is_same<Real, float>) {
    return HEADRACE_LIBM(sinf)(x);
  } else {
    return HEADRACE_LIBM(sin)(x);
  }
}

template <class Real>
HEADRACE_FN Real cosine(Real x) {
  if constexpr (is_same<Real, float>) {
    return HEADRACE_LIBM(cosf)(x);
  } else {
    return HEADRACE_LIBM(cos)(x);
  }
}

// The angle of the point (x, y), from -pi to pi.
template <class Real>
HEADRACE_FN Real arc_tangent(Real y, Real x) {
  if constexpr (is_same<Real, float>) {
    return HEADRACE_LIBM(atan2f)(y, x);
  } else {
    return HEADRACE_LIBM(atan2)(y, x);
  }
}

// The squares on the way to it do not overflow.
template <class Real>
HEADRACE_FN Real hypotenuse(Real x, Real y) {
  if constexpr (is_same<Real, float>) {
    return HEADRACE_LIBM(hypotf)(x, y);
  } else {
    return HEADRACE_LIBM(hypot)(x, y);
  }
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

#undef HEADRACE_LIBM
