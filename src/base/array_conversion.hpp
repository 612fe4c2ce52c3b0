// Copies an array into a parameter's type, and checks its numbers on the way.
#pragma once

#include <functional>
#include <headrace/detail/stage/parameter.hpp>
#include <headrace/value.hpp>

namespace headrace::detail {

// Whether the parameter has no bounds. It then takes NaN, with which a calibration frame may mark
// its dead pixels.
inline bool is_unbounded(const Parameter& parameter) {
  return parameter.min == -infinity && parameter.max == infinity;
}

// Converts real numbers into `to`, with the copying threads. With a null `to`, it only checks
// numbers that are of `dtype` already.
//
// Afterwards it calls `settle(index)`, in order, for each number that may be out of bounds or not
// exactly convertible. That call must convert the number itself, or throw.
void convert_array(const TypedArray& from, Dtype dtype, u8* to, const Parameter& parameter,
                   const std::function<void(u64)>& settle);

}  // namespace headrace::detail
