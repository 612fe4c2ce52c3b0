// The arithmetic of formulas and networks. Each operation takes and gives `Real`s, and truth values
// are 1 and 0.
#pragma once

#include <headrace/detail/platform/activations.hpp>
#include <headrace/detail/stage/half.hpp>

// The one table of operations: the name, how many of `a`, `b` and `c` it takes, roughly how many
// instructions it costs, and its value.
// clang-format off
#define HEADRACE_OPERATIONS(ROW)                                                \
  ROW(add,           2, 1,  a + b)                                              \
  ROW(subtract,      2, 1,  a - b)                                              \
  ROW(multiply,      2, 1,  a * b)                                              \
  ROW(divide,        2, 10, a / b)                                              \
  ROW(negate,        1, 1,  -a)                                                 \
  ROW(minimum,       2, 2,  a < b || a != a ? a : b)                            \
  ROW(maximum,       2, 2,  a > b || a != a ? a : b)                            \
  ROW(less,          2, 1,  a < b ? 1 : 0)                                      \
  ROW(less_or_equal, 2, 1,  a <= b ? 1 : 0)                                     \
  ROW(equal,         2, 1,  a == b ? 1 : 0)                                     \
  ROW(unequal,       2, 1,  a != b ? 1 : 0)                                     \
  ROW(where,         3, 2,  a != 0 ? b : c)                                     \
  ROW(abs,           1, 1,  std::fabs(a))                                       \
  ROW(copysign,      2, 1,  std::copysign(a, b))                                \
  ROW(floor,         1, 2,  std::floor(a))                                      \
  ROW(ceil,          1, 2,  std::ceil(a))                                       \
  ROW(trunc,         1, 2,  std::trunc(a))                                      \
  ROW(rint,          1, 2,  std::rint(a))                                       \
  ROW(to_float16,    1, 2,  float(f16(a)))                                      \
  ROW(to_float32,    1, 1,  float(a))                                           \
  ROW(fma,           3, 1,  std::fma(a, b, c))                                  \
  ROW(bit_and,       2, 4,  a == a && b == b ? Real(i64(a) & i64(b)) : a + b)   \
  ROW(fmod,          2, 40, std::fmod(a, b))                                    \
  ROW(sqrt,          1, 10, std::sqrt(a))                                       \
  ROW(cbrt,          1, 30, std::cbrt(a))                                       \
  ROW(hypot,         2, 30, std::hypot(a, b))                                   \
  ROW(pow,           2, 80, std::pow(a, b))                                     \
  ROW(exp,           1, 10, detail::exponential(a))                             \
  ROW(expm1,         1, 25, std::expm1(a))                                      \
  ROW(log,           1, 25, std::log(a))                                        \
  ROW(log1p,         1, 30, std::log1p(a))                                      \
  ROW(log2,          1, 25, std::log2(a))                                       \
  ROW(log10,         1, 25, std::log10(a))                                      \
  ROW(sigmoid,       1, 12, detail::sigmoid(a))                                 \
  ROW(tanh,          1, 20, detail::hyperbolic_tangent(a))                      \
  ROW(erf,           1, 30, std::erf(a))                                        \
  ROW(erfc,          1, 50, std::erfc(a))                                       \
  ROW(sin,           1, 40, std::sin(a))                                        \
  ROW(cos,           1, 40, std::cos(a))                                        \
  ROW(tan,           1, 40, std::tan(a))                                        \
  ROW(asin,          1, 30, std::asin(a))                                       \
  ROW(acos,          1, 30, std::acos(a))                                       \
  ROW(atan,          1, 30, std::atan(a))                                       \
  ROW(atan2,         2, 50, std::atan2(a, b))                                   \
  ROW(sinh,          1, 30, std::sinh(a))                                       \
  ROW(cosh,          1, 30, std::cosh(a))                                       \
  ROW(asinh,         1, 50, std::asinh(a))                                      \
  ROW(acosh,         1, 50, std::acosh(a))                                      \
  ROW(atanh,         1, 50, std::atanh(a))
// clang-format on

namespace headrace::operation {

// NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
#define HEADRACE_DEFINE(name, arity, cost, value)                                           \
  template <class Real>                                                                     \
  HEADRACE_FN Real name(Real a, [[maybe_unused]] Real b = 0, [[maybe_unused]] Real c = 0) { \
    return Real(value);                                                                     \
  }
HEADRACE_OPERATIONS(HEADRACE_DEFINE)
#undef HEADRACE_DEFINE
// NOLINTEND(misc-redundant-expression)

}  // namespace headrace::operation
