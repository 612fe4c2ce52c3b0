// How a MATLAB array of any version is shaped into records.
#pragma once

#include <algorithm>
#include <utility>

#include "formats/file_contents.hpp"

namespace headrace::detail {

// `array` has MATLAB's own shape. MATLAB has no arrays of one axis, so a row or a column is one.
inline StoredArray in_matlab_order(StoredArray array) {
  const auto is_long = [](u64 length) { return length > 1; };
  array.fortran_order = std::ranges::count_if(array.shape.extents, is_long) > 1;
  if (!array.fortran_order) array.shape = {{array.shape.samples()}};
  return array;
}

}  // namespace headrace::detail
