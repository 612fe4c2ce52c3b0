// What generic code needs to know about a number that may be a half or complex.
#pragma once

#include <headrace/detail/stage/complex.hpp>
#include <headrace/detail/stage/half.hpp>

namespace headrace {

// An element that is no struct with columns. A `Number` is one of C++'s own arithmetic types.
template <class T>
concept AnyNumber = Number<T> || is_same<T, f16> || is_complex<T>;

template <class T>
inline constexpr bool is_integer = Number<T> && !is_float<T>;

namespace detail {

template <class T>
struct PartsOf {
  using Type = T;
};
template <ComplexNumber T>
struct PartsOf<T> {
  using Type = typename T::value_type;
};

}  // namespace detail

// The type of a complex number's parts. Any other number is its own real part.
template <class T>
using RealOf = typename detail::PartsOf<T>::Type;

}  // namespace headrace
