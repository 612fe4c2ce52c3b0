// The members of the public `Value` that are not inline.
#include <headrace/error.hpp>
#include <headrace/value.hpp>
#include <mutex>

#include "base/text.hpp"
#include "base/typed_array.hpp"

namespace headrace {
namespace {

void check_readable(const TypedArray& array) {
  if (array.on_gpu) throw InputError("the array lies on a GPU; copy it to the host");
  if (detail::dtype_info(array.dtype).is_complex) {
    throw InputError("the array " + detail::complex_refusal(array.dtype));
  }
}

}  // namespace

double TypedArray::operator[](std::size_t index) const {
  check_readable(*this);
  double number = 0;
  detail::widen(dtype, detail::address_of(*this, index), 1, &number);
  return number;
}

TypedArray::operator std::vector<double>() const {
  check_readable(*this);
  std::vector<double> numbers(count);
  detail::widen(dtype, detail::address_of(*this, 0), count, numbers.data());
  return numbers;
}

struct Value::HeldArray {
  explicit HeldArray(TypedArray array) : typed(std::move(array)) {}

  TypedArray typed;
  mutable std::once_flag is_widened;
  mutable std::vector<double> doubles;
};

const TypedArray* Value::typed_array() const {
  const auto* held = shared<HeldArray>();
  return held != nullptr ? &held->typed : nullptr;
}

const std::vector<double>* Value::array() const {
  const auto* held = shared<HeldArray>();
  if (held == nullptr) return nullptr;
  check_readable(held->typed);
  std::call_once(held->is_widened, [held] { held->doubles = std::vector<double>(held->typed); });
  return &held->doubles;
}

Value::Value(TypedArray array) {
  if (array.data == nullptr && array.count != 0) {
    throw InputError("an array of " + detail::counted(array.count, "number") +
                     " has a null address; give that of its first number");
  }
  held_ = std::make_shared<const HeldArray>(std::move(array));
}

TypedArray Value::copy_of(const TypedArray& borrowed) { return detail::host_copy(borrowed); }

Value::Value(const std::vector<Range>& ranges) : held_(List{}) {
  for (const Range range : ranges) {
    std::get<List>(held_).emplace_back(List{range.first, range.last});
  }
}

std::string Value::text() const {
  if (const auto* truth = std::get_if<bool>(&held_)) return *truth ? "true" : "false";
  if (const auto* number = std::get_if<double>(&held_)) return detail::number_text(*number);
  if (const auto* words = std::get_if<std::string>(&held_)) return *words;
  std::vector<std::string> parts;
  if (const Table* entries = table()) {
    for (const auto& [key, value] : *entries) parts.push_back(key + "=" + value.text());
    return "{" + detail::joined(parts, ",") + "}";
  }
  if (const TypedArray* numbers = typed_array()) {
    if (numbers->on_gpu) return "an array on a GPU";
    for (u64 i = 0; i < numbers->count; ++i) parts.push_back(detail::text_at(*numbers, i));
  } else {
    for (const Value& item : *list()) parts.push_back(item.text());
  }
  return detail::joined(parts, ",");
}

}  // namespace headrace
