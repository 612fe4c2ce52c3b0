// Turns an array's numbers into doubles, text or a copy, whatever their type.
#include "base/typed_array.hpp"

#include <algorithm>
#include <headrace/detail/platform/vectorised.hpp>

#include "base/memory.hpp"
#include "base/text.hpp"

namespace headrace::detail {

Dtype part_type(Dtype dtype) {
  return with_any_type(dtype,
                       []<class T>(T /*number*/) { return headrace::dtype_of<RealOf<T>>(); });
}

TypedArray parts_of(const TypedArray& array) {
  return {part_type(array.dtype), array.data,
          dtype_info(array.dtype).is_complex ? 2 * array.count : array.count};
}

void widen(Dtype dtype, const u8* from, u64 count, double* to) {
  with_real_type(dtype, [=]<class T>(T /*number*/) {
    vectorised([=] {
      for (u64 i = 0; i < count; ++i) to[i] = double(number_at<T>(from + i * sizeof(T)));
    });
  });
}

std::string text_at(const TypedArray& array, u64 index) {
  return with_any_type(array.dtype, [&]<class T>(T /*number*/) {
    const T number = number_at<T>(address_of(array, index));
    if constexpr (is_complex<T>) {
      const std::string imaginary = number_text(double(number.im));
      return number_text(double(number.re)) + (imaginary[0] == '-' ? "" : "+") + imaginary + "j";
    } else if constexpr (is_integer<T>) {
      return number_text(number);
    } else {
      return number_text(double(number));
    }
  });
}

std::string complex_refusal(Dtype dtype) {
  return "holds " + std::string(name_of(dtype)) +
         "; give real numbers, such as from numpy.abs or numpy.real";
}

TypedArray host_copy(const TypedArray& array) {
  const Memory memory = allocate_array(bytes_of(array));
  std::copy_n(address_of(array, 0), bytes_of(array), memory.get());
  return {array.dtype, memory.get(), array.count, array.columns, false, memory};
}

}  // namespace headrace::detail
