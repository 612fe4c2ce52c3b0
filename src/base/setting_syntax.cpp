// Parses each type of setting, and words the error for a bad value.
#include "base/setting_syntax.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "base/typed_array.hpp"

namespace headrace::detail {
namespace {

// NaN is refused, since it would silently make every comparison with the setting false.
std::optional<double> to_real(std::string_view text) {
  const std::optional<double> number = to_number<double>(text);
  return number && !is_nan(*number) ? number : std::nullopt;
}

// Also takes whole numbers in forms such as 6e4 or 64.0.
template <class T>
std::optional<T> to_whole(std::string_view text) {
  if (const std::optional<T> number = to_number<T>(text)) return number;
  const std::optional<double> real = to_real(text);
  if (!real || std::abs(*real) > 0x1p53 || *real != std::floor(*real)) return std::nullopt;
  return std::in_range<T>(i64(*real)) ? std::optional(T(*real)) : std::nullopt;
}

Range parse_range(const std::string& text, std::string_view separator) {
  const std::vector<std::string_view> ends = split(text, separator);
  const std::optional<u32> first = to_whole<u32>(ends.front());
  const std::optional<u32> last = to_whole<u32>(ends.back());
  if (ends.size() != 2 || !first || !last) {
    reject(text, "is not a range; give FIRST-LAST in samples from 0, such as 50-175,1675-1920");
  }
  if (*first > *last) {
    reject(text, "runs backward; give " + std::to_string(*last) + "-" + std::to_string(*first));
  }
  return {*first, *last};
}

}  // namespace

void reject(std::string_view value, std::string remedy) {
  throw Unparsable{std::string(value), std::move(remedy)};
}

void parse(const Value& value, const Parameter& /*parameter*/, bool& out) {
  const std::string text = value.text();
  if (text != "true" && text != "false") reject(text, "is neither true nor false");
  out = text == "true";
}

void parse(const Value& value, const Parameter& parameter, double& out) {
  const std::string text = value.text();
  const std::optional<double> number = to_real(text);
  if (!number) reject(text, "is not a number; give one such as 2 or 0.5");
  if (*number < parameter.min)
    reject(text, "is too small; give " + number_text(parameter.min) + " or more");
  if (*number > parameter.max)
    reject(text, "is too large; give " + number_text(parameter.max) + " or less");
  out = *number;
}

void parse(const Value& value, const Parameter& parameter, float& out) {
  double number = 0;
  parse(value, parameter, number);
  if (std::isfinite(number) && std::abs(number) > std::numeric_limits<float>::max()) {
    reject(value.text(), "is too large for float32; give a smaller number");
  }
  out = float(number);
}

template <class T>
  requires std::is_integral_v<T>
void parse(const Value& value, const Parameter& parameter, T& out) {
  using Limit = std::numeric_limits<T>;
  const T least = parameter.min > double(Limit::min()) ? T(parameter.min) : Limit::min();
  const T most = parameter.max < double(Limit::max()) ? T(parameter.max) : Limit::max();
  const std::optional<T> number = to_whole<T>(value.text());
  if (!number || *number < least || *number > most) {
    reject(value.text(),
           "is not a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  out = *number;
}

template void parse(const Value&, const Parameter&, i8&);
template void parse(const Value&, const Parameter&, u8&);
template void parse(const Value&, const Parameter&, i16&);
template void parse(const Value&, const Parameter&, u16&);
template void parse(const Value&, const Parameter&, i32&);
template void parse(const Value&, const Parameter&, u32&);
template void parse(const Value&, const Parameter&, i64&);
template void parse(const Value&, const Parameter&, u64&);

void parse(const Value& value, const Parameter& /*parameter*/, std::string& out) {
  out = value.text();
}

void parse(const Value& value, const Parameter& /*parameter*/, Duration& out) {
  constexpr std::array<std::pair<std::string_view, double>, 5> units{
      {{"ns", 1}, {"us", 1e3}, {"\u00b5s", 1e3}, {"ms", 1e6}, {"s", 1e9}}};
  const std::string text = value.text();
  for (const auto& [unit, ns] : units) {
    if (!text.ends_with(unit)) continue;
    const std::optional<double> count = to_real(text.substr(0, text.size() - unit.size()));
    if (!count || *count * ns < 1 || *count * ns > 86400e9) break;
    out = Duration(std::llround(*count * ns));
    return;
  }
  reject(text, "is not a time from 1 ns to a day; give it with its unit, such as 30us, 2ms or 1s");
}

void parse(const Value& value, const Parameter& /*parameter*/, Limits& out) {
  const std::string text = value.text();
  const std::vector<std::string_view> sides = split(text, is_list(value) ? "," : ":");
  const bool has_max = sides.size() > 1 && !sides[1].empty();
  const std::optional<double> min = sides[0].empty() && has_max ? -infinity : to_real(sides[0]);
  const std::optional<double> max = has_max ? to_real(sides[1]) : infinity;
  if (sides.size() > 2 || !min || !max) {
    reject(text, "is not a condition; give MIN, MIN:MAX or :MAX, such as 0.5 or 200:3000");
  }
  if (*min > *max) reject(text, "admits nothing; give the smaller number first");
  out = {*min, *max};
}

void parse(const Value& value, const Parameter& /*parameter*/, Baseline& out) {
  constexpr std::string_view prefix = "first:";
  const std::string text = value.text();
  if (text.starts_with(prefix)) {
    out = {0, to_whole<u32>(text.substr(prefix.size())).value_or(0)};
    if (out.first > 0) return;
  } else {
    out = {to_real(text).value_or(infinity), 0};
    if (std::isfinite(out.level)) return;
  }
  reject(text, "is not a baseline; give a number, or first:N for the mean of the first N samples");
}

void parse(const Value& value, const Parameter& /*parameter*/, Gate& out) {
  const std::string text = value.text();
  const std::vector<std::string_view> sides = split(text, ",");
  const std::optional<u32> before = to_whole<u32>(sides.front());
  const std::optional<u32> after = to_whole<u32>(sides.back());
  if (sides.size() != 2 || !before || !after) {
    reject(text, "is not a gate; give BEFORE,AFTER in samples, such as 10,40");
  }
  out = {true, *before, *after};
}

void parse(const Value& value, const Parameter& parameter, Button& out) {
  bool pressed = false;
  parse(value, parameter, pressed);
  if (pressed) ++out.presses;
}

void parse(const Value& value, const Parameter& /*parameter*/, std::vector<Range>& out) {
  if (const Value::List* list = value.list()) {
    for (const Value& item : *list) {
      out.push_back(parse_range(item.text(), is_list(item) ? "," : "-"));
    }
  } else if (const TypedArray* ends = value.typed_array(); ends != nullptr && ends->columns == 2) {
    for (u64 i = 0; i < ends->size(); i += 2) {
      const std::string last = i + 1 < ends->size() ? text_at(*ends, i + 1) : "";
      out.push_back(parse_range(text_at(*ends, i) + "," + last, ","));
    }
  } else {
    const std::string text = value.text();
    for (const std::string_view item : split(text, ",")) {
      out.push_back(parse_range(std::string(item), "-"));
    }
  }
  if (out.empty()) reject("", "lists no range; leave it out to search the whole record");
  if (out.size() > max_ranges) {
    reject(std::to_string(out.size()) + " ranges",
           "are too many; give at most " + std::to_string(max_ranges));
  }
}

void parse(const Value& value, const Parameter& /*parameter*/, Extents& out) {
  const std::string text = value.text();
  for (const std::string_view part : split(text, is_list(value) ? "," : "xX")) {
    out.extents.push_back(to_whole<u64>(part).value_or(0));
  }
  if (out.samples() == 0 || out.extents.size() > Axes::most) {
    reject(text,
           "is not a shape; give the samples in a record, such as 60000 or 512x512, with up to "
           "four axes");
  }
  if (out.samples() > max_samples) {
    reject(text, "is too large; a record has at most " + std::to_string(max_samples) + " samples");
  }
}

void parse(const Value& value, const Parameter& /*parameter*/, std::optional<Dtype>& out) {
  out = dtype_named(value.text());
  if (out) return;
  std::vector<std::string> names;
  for (const DtypeInfo& info : dtypes) names.emplace_back(info.name);
  reject(value.text(), "is not a type; give one of " + joined(names, ", "));
}

u32 parse_choice(const Value& value, const Parameter& parameter) {
  const std::vector<std::string_view> choices = split(parameter.choices, "|");
  const auto found = std::ranges::find(choices, value.text());
  if (found == choices.end()) {
    reject(value.text(), "is not a choice; give " +
                             joined({choices.begin(), choices.end()}, " or ") +
                             suggestion(value.text(), {choices.begin(), choices.end()}));
  }
  return u32(found - choices.begin());
}

}  // namespace headrace::detail
