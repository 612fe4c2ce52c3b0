// How an array parameter is written: as an array, a list, a list of rows, or numbers in text.
#pragma once

#include "base/memory.hpp"
#include "base/setting_syntax.hpp"

namespace headrace::detail {

// Where a parameter's numbers are put.
struct ArrayStorage {
  Allocator allocate = allocate_array;
};

// Whether an array's setting names a file. Anything does that is not a list, a list of rows, or
// numbers joined by commas.
bool names_file(const Value& value);

// An array of `dtype`, which has an owner and `array_alignment`. If the value is such an array, it
// is checked and shared. The value names no file, and no part of it lies on a GPU. Throws
// `Unparsable`.
TypedArray parse_array(const Value& value, const Parameter& parameter, Dtype dtype,
                       const ArrayStorage& storage = {});

}  // namespace headrace::detail
