// Escapes text, builds tags and tables, and formats numbers for the report.
#include "tools/report/markup.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

std::string with_digits(double number, int digits) {
  std::array<char, 32> text{};
  return {text.begin(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::general, digits).ptr};
}

}  // namespace

Markup::Markup(const std::string& text) {
  constexpr std::string_view special = "&<>\"'";
  for (const char c : text) {
    if (special.find(c) == std::string_view::npos) {
      code_ += c;
    } else {
      code_ += "&#" + number_text(int{c}) + ";";
    }
  }
}

Markup Markup::trusted(std::string code) {
  Markup markup;
  markup.code_ = std::move(code);
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  code_ += more.code_;
  return *this;
}

Attribute::Attribute(const char* key, double number) : Attribute(key, place_text(number)) {}

Markup tag(const char* name, std::initializer_list<Attribute> attributes, const Markup& content) {
  std::string code = std::string("<") + name;
  for (const Attribute& attribute : attributes) code += attribute.code;
  code += ">";
  if (std::string_view(name) != "input") code += content.code() + "</" + name + ">";
  return Markup::trusted(std::move(code));
}

Markup table_of(const std::vector<std::vector<Markup>>& rows) {
  Markup all;
  for (const std::vector<Markup>& row : rows) {
    Markup cells;
    for (const Markup& cell : row) cells += tag(&row == rows.data() ? "th" : "td", cell);
    all += tag("tr", cells) + "\n";
  }
  return tag("div", {{"class", "table"}}, tag("table", all));
}

std::string place_text(double place) {
  return with_digits(std::isnan(place) ? 0 : std::round(std::clamp(place, -1e4, 1e4) * 10) / 10, 6);
}

std::string short_text(double number) {
  const bool is_whole = std::abs(number) < 1e15 && number == std::floor(number);
  return is_whole ? number_text(i64(number)) : with_digits(number, 6);
}

std::string duration_text(Duration time) {
  auto count = double(time.count());
  for (const char* unit : {" ns", " \u00b5s", " ms"}) {
    if (count < 999.5) return with_digits(count, 3) + unit;
    count /= 1000;
  }
  return (count < 999.5 ? with_digits(count, 3) : short_text(std::round(count))) + " s";
}

}  // namespace headrace::detail
