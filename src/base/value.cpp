// The members of the public `Value` that are not inline.
#include <headrace/value.hpp>

#include "base/text.hpp"

namespace headrace {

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
  if (const std::vector<double>* numbers = array()) {
    for (const double number : *numbers) parts.push_back(detail::number_text(number));
  } else {
    for (const Value& item : *list()) parts.push_back(item.text());
  }
  return detail::joined(parts, ",");
}

}  // namespace headrace
