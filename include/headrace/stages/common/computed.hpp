// The types in which stages compute with samples that may be complex.
#pragma once

#include <headrace/stages/common/numbers.hpp>

namespace headrace::detail {

// The type of a result: `Real<Sample>`, or the sample's own if that is complex.
template <class Sample>
using Computed = typename Choose<is_complex<Sample>, Sample, Real<Sample>>::Type;

// The same in double precision.
template <class Sample>
using Widened = typename Choose<is_complex<Sample>, c128, double>::Type;

template <class T>
inline constexpr u32 parts_in = is_complex<T> ? 2 : 1;

// Numbers as the real numbers that they consist of.
template <class T>
HEADRACE_FN RealOf<T>* as_parts(T* values) {
  return reinterpret_cast<RealOf<T>*>(values);
}
template <class T>
HEADRACE_FN const RealOf<T>* as_parts(const T* values) {
  return reinterpret_cast<const RealOf<T>*>(values);
}

}  // namespace headrace::detail
