// Finds the shortest text of a float16, and names the parts of complex columns.
#include "formats/number_printing.hpp"

namespace headrace::detail {

// `std::to_chars` knows no float16. This finds the decimal with the fewest places that rounds to
// the number, and prints that as a double. Each product is exact, and eight places always suffice.
void append_number(std::string& text, f16 number) {
  const double value = number;
  if (!std::isfinite(value)) return append_number(text, value);
  for (u64 power = 1;; power *= 10) {
    const auto scale = double(power);
    const double nearest = std::nearbyint(value * scale);
    // Numbers lie closer together below a power of two, so only the other neighbour may fit there.
    for (const double digits : {nearest, nearest + std::copysign(1.0, value * scale - nearest)}) {
      if (f16(digits / scale) == number) return append_number(text, digits / scale);
    }
  }
}

std::vector<std::string> number_names(const Element& element) {
  std::vector<std::string> names;
  for (const Column& column : element.columns) {
    if (dtype_info(column.dtype).is_complex) {
      const std::string stem = dtype_of(element) ? "" : column.name + "_";
      names.insert(names.end(), {stem + "real", stem + "imag"});
    } else {
      names.push_back(column.name);
    }
  }
  return names;
}

}  // namespace headrace::detail
