// What stages need to know about types of number.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/detail/platform/math.hpp>
#include <headrace/detail/stage/any_number.hpp>

namespace headrace::detail {

// A parameter that lies between this and its negative is finite.
inline constexpr double largest = 0x1.fffffffffffffp1023;

HEADRACE_FN constexpr bool is_finite(double x) { return all_of(-infinity < x, x < infinity); }

// The narrower floating-point type that holds every `Sample`, or each of its parts, exactly.
template <class Sample>
using Real =
    typename Choose<sizeof(Sample) <= 2 || is_same<RealOf<Sample>, float>, float, double>::Type;

// The greatest value of a type, and the least.
template <Number T>
HEADRACE_FN constexpr T top_of() {
  if constexpr (is_float<T>) {
    return T(infinity);
  } else {
    return T(~u64{0} >> (64 - 8 * sizeof(T) + (T(-1) < T(0) ? 1 : 0)));
  }
}

template <Number T>
HEADRACE_FN constexpr T bottom_of() {
  if constexpr (is_float<T>) {
    return T(-infinity);
  } else {
    return T(~top_of<T>());
  }
}

}  // namespace headrace::detail
