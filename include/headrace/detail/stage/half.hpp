// `f16`, the element type float16.
#pragma once

#include <headrace/detail/platform/half_conversion.hpp>

namespace headrace {

// It only stores a number. In an expression it becomes a float, as a short becomes an int, and
// storing the result rounds that to the nearest, with ties to even. Like a float, it has no value
// until it is given one, so it can be a `__shared__` variable.
struct f16 {  // NOLINT(readability-identifier-naming): it is named as `i16` is.
  u16 bits;

  f16() = default;
  // An integer that a float cannot hold is infinity either way.
  template <Number T>
  HEADRACE_FN f16(T value)
      : bits(detail::nearest_half(
            typename detail::Choose<is_same<T, double>, double, float>::Type(value))) {}

  HEADRACE_FN static constexpr f16 from_bits(u16 pattern) { return {pattern, AsBits{}}; }

  HEADRACE_FN operator float() const { return detail::float_of_half(bits); }

  template <class T>
  HEADRACE_FN f16& operator+=(T other) {
    return *this = *this + other;
  }
  template <class T>
  HEADRACE_FN f16& operator-=(T other) {
    return *this = *this - other;
  }
  template <class T>
  HEADRACE_FN f16& operator*=(T other) {
    return *this = *this * other;
  }
  template <class T>
  HEADRACE_FN f16& operator/=(T other) {
    return *this = *this / other;
  }

 private:
  struct AsBits {};
  HEADRACE_FN constexpr f16(u16 pattern, AsBits /*tag*/) : bits(pattern) {}
};

}  // namespace headrace
