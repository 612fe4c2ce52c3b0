// Measures an array's setting, and then puts each of its numbers straight into its place.
#include "base/array_syntax.hpp"

#include <cmath>
#include <cstring>
#include <headrace/detail/stage/half_limits.hpp>
#include <span>

#include "base/array_conversion.hpp"
#include "base/typed_array.hpp"

namespace headrace::detail {
namespace {

template <class T>
T parse_number(const Value& value, const Parameter& parameter) {
  if constexpr (!is_integer<T>) {
    if (is_unbounded(parameter) && is_nan(to_number<double>(value.text()).value_or(0))) {
      return std::numeric_limits<T>::quiet_NaN();
    }
  }
  if constexpr (is_same<T, f16>) {
    const auto number = parse_number<double>(value, parameter);
    if (std::isfinite(number) && std::abs(number) > std::numeric_limits<f16>::max()) {
      reject(value.text(), "is too large for float16; give a smaller number");
    }
    return number;
  } else {
    T number = 0;
    parse(value, parameter, number);
    return number;
  }
}

// Makes complex numbers of the `count` real ones at the start of their memory.
void add_imaginary_zeros(u8* numbers, u64 count, u64 part_bytes) {
  for (u64 i = count; i-- > 0;) {
    std::memmove(numbers + 2 * i * part_bytes, numbers + i * part_bytes, part_bytes);
    std::memset(numbers + (2 * i + 1) * part_bytes, 0, part_bytes);
  }
}

u64 count_in(const Value& row) {
  if (const TypedArray* array = row.typed_array()) return array->count;
  return row.list() != nullptr ? row.list()->size() : split(row.text(), ",").size();
}

// Writes the row's numbers to `to`. With a null `to`, it only checks an array that is of `dtype`.
// The parameter's bounds hold for each part of a complex number that is given.
void parse_row(const Value& row, const Parameter& parameter, Dtype dtype, u8* to) {
  const Dtype part = part_type(dtype);
  const auto put = [&](u64 index, const Value& item) {
    with_real_type(part, [&]<class T>(T /*number*/) {
      const T number = parse_number<T>(item, parameter);
      if (to != nullptr) reinterpret_cast<T*>(to)[index] = number;
    });
  };
  u64 count = 0;
  if (const TypedArray* array = row.typed_array()) {
    const bool is_given_complex = dtype_info(array->dtype).is_complex;
    if (is_given_complex && part == dtype) throw Unparsable{{}, complex_refusal(array->dtype)};
    const TypedArray parts = parts_of(*array);
    convert_array(parts, part, to, parameter,
                  [&](u64 index) { put(index, text_at(parts, index)); });
    if (is_given_complex) return;
    count = array->count;
  } else if (const Value::List* list = row.list()) {
    for (const Value& item : *list) put(count++, item);
  } else {
    const std::string text = row.text();
    for (const std::string_view item : split(text, ",")) put(count++, std::string(item));
  }
  if (part != dtype) add_imaginary_zeros(to, count, size_of(part));
}

void check_shape(u64 count, u32 columns, const Parameter& parameter) {
  if (count > max_samples) {
    throw Unparsable{{}, "is past the limit of " + number_text(max_samples) + " numbers"};
  }
  if (columns != 0 && count % columns != 0) {
    reject(number_text(count) + " numbers",
           "do not fill rows of " + number_text(columns) + "; give whole rows");
  }
  if (parameter.is_list && columns > 1 && columns != count) {
    reject(counted(count / columns, "row") + " of " + number_text(columns),
           "are a table; give one row or one column");
  }
}

}  // namespace

bool names_file(const Value& value) {
  return !is_list(value) && !to_number<double>(split(value.text(), ",")[0]);
}

TypedArray parse_array(const Value& value, const Parameter& parameter, Dtype dtype,
                       const ArrayStorage& storage) {
  const Value::List* list = value.list();
  const bool has_rows = list != nullptr && !list->empty() && is_list(list->front());
  const std::span<const Value> rows = has_rows ? std::span(*list) : std::span(&value, 1);
  const u64 row_count = count_in(rows[0]);
  for (const Value& row : rows.subspan(1)) {
    if (count_in(row) == row_count) continue;
    reject(row.text(), "is not a row like the first; give " + number_text(row_count) + " in each");
  }
  const u64 count = rows.size() * row_count;
  const u32 columns = has_rows ? u32(row_count) : value.columns();
  check_shape(count, columns, parameter);

  const TypedArray* given = value.typed_array();
  if (given != nullptr && given->owner && given->dtype == dtype && count != 0 &&
      bit_cast<u64>(given->data) % array_alignment == 0) {
    parse_row(value, parameter, dtype, nullptr);
    return *given;
  }
  const Memory memory = storage.allocate(count * size_of(dtype));
  for (u64 row = 0; row < rows.size(); ++row) {
    parse_row(rows[row], parameter, dtype, memory.get() + row * row_count * size_of(dtype));
  }
  return {dtype, memory.get(), count, columns, false, memory};
}

}  // namespace headrace::detail
