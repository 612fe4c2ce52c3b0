// Numbers, as the sinks that write text print them.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <string>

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

// Calls `use(number)` with one column of an element, in its own type.
template <class Use>
void with_number(const std::byte* element, const Column& column, Use use) {
  with_type(column.dtype, [&](auto number) {
    std::memcpy(&number, element + column.offset, sizeof number);
    use(number);
  });
}

}  // namespace headrace::detail
