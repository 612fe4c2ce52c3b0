// Numbers, as the sinks that write text print them.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "base/record_type.hpp"

namespace headrace::detail {

// The shortest text that reads back as the same number. Whole numbers are written out in full.
template <class T>
void append_number(std::string& text, T number) {
  std::array<char, 32> digits;  // NOLINT(*-member-init): `to_chars` fills it.
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(number)) number = std::abs(number);
    if (std::abs(number) < T(0x1p53) && number == std::floor(number)) {
      append_number(text, i64(number));
      return;
    }
  }
  text.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void append_number(std::string& text, f16 number);

// Calls `use(number)` with each real number of an element, in its own type. A complex column has
// two: the real part, and then the imaginary.
template <class Use>
void each_number(const std::byte* value, const Element& element, Use use) {
  for (const Column& column : element.columns) {
    with_any_type(column.dtype, [&]<class T>(T number) {
      std::memcpy(&number, value + column.offset, sizeof number);
      if constexpr (is_complex<T>) {
        use(number.re);
        use(number.im);
      } else {
        use(number);
      }
    });
  }
}

// A name for each of those numbers, as the headings of a table.
std::vector<std::string> number_names(const Element& element);

}  // namespace headrace::detail
