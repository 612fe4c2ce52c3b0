// Reads and copies the numbers of a `TypedArray` on the host, which need not be aligned.
#pragma once

#include <cstring>
#include <headrace/value.hpp>
#include <string>

#include "base/dtype_info.hpp"

namespace headrace::detail {

inline u64 bytes_of(const TypedArray& array) { return array.count * size_of(array.dtype); }

inline const u8* address_of(const TypedArray& array, u64 index) {
  return static_cast<const u8*>(array.data) + index * size_of(array.dtype);
}

template <class T>
T number_at(const u8* address) {
  T number;
  std::memcpy(&number, address, sizeof number);
  return number;
}

// The type of a complex number's parts. Any other is its own.
Dtype part_type(Dtype dtype);
// The same memory as real numbers, of which a complex one makes two.
TypedArray parts_of(const TypedArray& array);

// Calls `visit(T{})` with the C++ type of a `dtype` that is not complex.
template <class Visit>
auto with_real_type(Dtype dtype, Visit visit) {
  return with_any_type(dtype, [&]<class T>(T /*number*/) { return visit(RealOf<T>{}); });
}

// Converts `count` real numbers.
void widen(Dtype dtype, const u8* from, u64 count, double* to);

// Keeps every digit. A complex number reads like 1+2j.
std::string text_at(const TypedArray& array, u64 index);

// The end of the message for complex numbers where real ones are wanted.
std::string complex_refusal(Dtype dtype);

// A copy that has an owner.
TypedArray host_copy(const TypedArray& array);

}  // namespace headrace::detail
