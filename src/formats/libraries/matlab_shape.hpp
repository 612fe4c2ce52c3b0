// How a MATLAB array of any version is shaped into records.
#pragma once

#include <algorithm>
#include <utility>

#include "formats/file_contents.hpp"

namespace headrace::detail {

// `array` has MATLAB's own shape. MATLAB has no arrays of one axis, so a row or a column is one.
// It stacks matrices along the later axes, which therefore come first: H x W x N is N x H x W.
inline StoredArray in_matlab_order(StoredArray array) {
  const auto is_long = [](u64 length) { return length > 1; };
  array.fortran_order = std::ranges::count_if(array.shape.extents, is_long) > 1;
  std::vector<u64>& lengths = array.shape.extents;
  if (!array.fortran_order) lengths = {array.shape.samples()};
  if (lengths.size() <= 2) return array;
  const std::string own_shape = array.shape.text();
  array.fortran_block = {{lengths[0], lengths[1]}};
  std::ranges::reverse(lengths);
  std::swap(lengths.end()[-2], lengths.back());
  add_note(array, "MATLAB's " + own_shape + " is read as " + array.shape.text());
  return array;
}

}  // namespace headrace::detail
