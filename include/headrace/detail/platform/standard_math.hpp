// <cmath> for stages. On both processors a function has all of C++'s overloads, with or without
// `std::`. A CPU's plain names would otherwise be C's, whose `abs` makes an integer of a float.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

// clang-format off
// The functions that C also has with an `f`. Here all arguments are real numbers.
#define HEADRACE_MATH_OF_REALS(EACH)                                                              \
  EACH(acos) EACH(acosh) EACH(asin) EACH(asinh) EACH(atan) EACH(atan2) EACH(atanh) EACH(cbrt)     \
  EACH(ceil) EACH(copysign) EACH(cos) EACH(cosh) EACH(erf) EACH(erfc) EACH(exp) EACH(exp2)        \
  EACH(expm1) EACH(fabs) EACH(fdim) EACH(floor) EACH(fma) EACH(fmax) EACH(fmin) EACH(fmod)        \
  EACH(hypot) EACH(ilogb) EACH(lgamma) EACH(llrint) EACH(llround) EACH(log) EACH(log10)           \
  EACH(log1p) EACH(log2) EACH(logb) EACH(lrint) EACH(lround) EACH(nearbyint) EACH(nextafter)      \
  EACH(remainder) EACH(rint) EACH(round) EACH(sin) EACH(sinh) EACH(sqrt) EACH(tan) EACH(tanh)     \
  EACH(tgamma) EACH(trunc)
// Here the last argument is an integer or a pointer.
#define HEADRACE_MATH_OF_PARTS(EACH)                                                              \
  EACH(frexp) EACH(ldexp) EACH(modf) EACH(remquo) EACH(scalbln) EACH(scalbn)
#define HEADRACE_MATH_OTHERS(EACH)                                                                \
  EACH(abs) EACH(fpclassify) EACH(isfinite) EACH(isgreater) EACH(isgreaterequal) EACH(isinf)      \
  EACH(isless) EACH(islessequal) EACH(islessgreater) EACH(isnan) EACH(isnormal) EACH(isunordered) \
  EACH(nan) EACH(nexttoward) EACH(pow) EACH(signbit)
// clang-format on

#ifndef __CUDACC_RTC__
#include <cmath>

#define HEADRACE_MAKE_GLOBAL(name) using std::name;
HEADRACE_MATH_OF_REALS(HEADRACE_MAKE_GLOBAL)
HEADRACE_MATH_OF_PARTS(HEADRACE_MAKE_GLOBAL)
HEADRACE_MATH_OTHERS(HEADRACE_MAKE_GLOBAL)
#else
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_Ef float(M_E)
#define M_LOG2Ef float(M_LOG2E)
#define M_LOG10Ef float(M_LOG10E)
#define M_LN2f float(M_LN2)
#define M_LN10f float(M_LN10)
#define M_PIf float(M_PI)
#define M_PI_2f float(M_PI_2)
#define M_PI_4f float(M_PI_4)
#define M_1_PIf float(M_1_PI)
#define M_2_PIf float(M_2_PI)
#define M_2_SQRTPIf float(M_2_SQRTPI)
#define M_SQRT2f float(M_SQRT2)
#define M_SQRT1_2f float(M_SQRT1_2)

#define INFINITY (float(headrace::infinity))
#define NAN (float(headrace::not_a_number))
#define HUGE_VAL (double(headrace::infinity))
#define HUGE_VALF INFINITY
#define MAXFLOAT 0x1.fffffep127F

#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN FP_ILOGB0

using float_t = float;
using double_t = double;

namespace headrace::detail {
// The type in which a function works on such arguments.
template <class... T>
using MathType = typename Choose<(is_same<T, float> && ...), float, double>::Type;
}  // namespace headrace::detail

// NVRTC has each function for float and for double. These take integers and mixtures.
#define HEADRACE_PROMOTE_REALS(name)                      \
  template <headrace::Number... T>                        \
    requires(!(headrace::is_same<T, double> && ...))      \
  HEADRACE_FN auto name(T... x) {                         \
    if constexpr ((headrace::is_same<T, float> && ...)) { \
      return name##f(x...);                               \
    } else {                                              \
      return name(double(x)...);                          \
    }                                                     \
  }
#define HEADRACE_PROMOTE_FIRST(name)        \
  template <headrace::Number T, class Last> \
    requires(!headrace::is_float<T>)        \
  HEADRACE_FN double name(T x, Last last) { \
    return name(double(x), last);           \
  }

HEADRACE_FN float hypot(float x, float y, float z) { return norm3df(x, y, z); }
HEADRACE_FN double hypot(double x, double y, double z) { return norm3d(x, y, z); }
HEADRACE_MATH_OF_REALS(HEADRACE_PROMOTE_REALS)
HEADRACE_MATH_OF_PARTS(HEADRACE_PROMOTE_FIRST)

template <headrace::Number A, headrace::Number B>
HEADRACE_FN auto remquo(A x, B y, int* quotient) {
  using Real = headrace::detail::MathType<A, B>;
  return remquo(Real(x), Real(y), quotient);
}

// NVRTC's own versions of these have other types than C++'s: its `pow(float, int)` is a float, and
// its tests give an int. A declared function cannot be replaced, so macros lead past them.
// An `f16` takes the overload for float.
#define HEADRACE_AS_BOOL(name)                                       \
  HEADRACE_FN bool headrace_##name(float x) { return name(x) != 0; } \
  template <headrace::Number T>                                      \
  HEADRACE_FN bool headrace_##name(T x) {                            \
    return name(headrace::detail::MathType<T>(x)) != 0;              \
  }
HEADRACE_AS_BOOL(isfinite)
HEADRACE_AS_BOOL(isinf)
HEADRACE_AS_BOOL(isnan)
HEADRACE_AS_BOOL(signbit)

HEADRACE_FN float headrace_pow(float x, float y) { return powf(x, y); }
HEADRACE_FN double headrace_pow(double x, double y) { return pow(x, y); }
template <headrace::Number A, headrace::Number B>
HEADRACE_FN double headrace_pow(A x, B y) {
  return pow(double(x), double(y));
}

#define isfinite headrace_isfinite
#define isinf headrace_isinf
#define isnan headrace_isnan
#define signbit headrace_signbit
#define pow headrace_pow

// NVRTC lacks the rest.
template <headrace::Number T>
HEADRACE_FN int fpclassify(T x) {
  if (!isfinite(x)) return isnan(x) ? FP_NAN : FP_INFINITE;
  if (x == 0) return FP_ZERO;
  return fabs(x) < (headrace::is_same<T, float> ? 0x1p-126 : 0x1p-1022) ? FP_SUBNORMAL : FP_NORMAL;
}

template <headrace::Number T>
HEADRACE_FN bool isnormal(T x) {
  return fpclassify(x) == FP_NORMAL;
}

#define HEADRACE_COMPARISON(name, test)                           \
  template <headrace::Number A, headrace::Number B>               \
  HEADRACE_FN bool name(A first, B second) {                      \
    const headrace::detail::MathType<A, B> a = first, b = second; \
    return test;                                                  \
  }
HEADRACE_COMPARISON(isgreater, a > b)
HEADRACE_COMPARISON(isgreaterequal, a >= b)
HEADRACE_COMPARISON(isless, a < b)
HEADRACE_COMPARISON(islessequal, a <= b)
HEADRACE_COMPARISON(islessgreater, a != b && a == a && b == b)
HEADRACE_COMPARISON(isunordered, a != a || b != b)

template <headrace::Number T>
HEADRACE_FN auto nexttoward(T from, double to) {
  using Real = headrace::detail::MathType<T>;
  return nextafter(Real(from), Real(from < to ? HUGE_VAL : from > to ? -HUGE_VAL : to));
}

namespace std {

#define HEADRACE_MAKE_STANDARD(name) using ::name;
#define HEADRACE_MAKE_BOTH_STANDARD(name) using ::name, ::name##f;
HEADRACE_MATH_OF_REALS(HEADRACE_MAKE_BOTH_STANDARD)
HEADRACE_MATH_OF_PARTS(HEADRACE_MAKE_BOTH_STANDARD)
HEADRACE_MATH_OTHERS(HEADRACE_MAKE_STANDARD)
using ::float_t, ::double_t, ::nanf, ::powf;

// Exact at both ends, and monotonic.
template <headrace::Number A, headrace::Number B, headrace::Number T>
HEADRACE_FN constexpr auto lerp(A from, B to, T fraction) {
  const headrace::detail::MathType<A, B, T> a = from, b = to, t = fraction;
  if ((a <= 0 && b >= 0) || (a >= 0 && b <= 0)) return t * b + (1 - t) * a;
  if (t == 1) return b;
  const auto x = a + t * (b - a);
  return ((t > 1) == (b > a) ? b < x : b > x) ? x : b;
}

}  // namespace std
#endif
