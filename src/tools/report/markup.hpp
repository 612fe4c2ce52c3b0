// HTML and SVG, built so that text can never become markup.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/status.hpp>
#include <initializer_list>
#include <string>
#include <vector>

namespace headrace::detail {

class Markup {
 public:
  Markup() = default;
  // NOLINTBEGIN(google-explicit-constructor): text stands wherever markup may, and is escaped.
  Markup(const std::string& text);
  Markup(const char* text) : Markup(std::string(text)) {}
  // NOLINTEND(google-explicit-constructor)

  // Does not escape `code`, so it is only for the page's own constants.
  static Markup trusted(std::string code);

  Markup& operator+=(const Markup& more);
  friend Markup operator+(Markup first, const Markup& second) { return first += second; }
  const std::string& code() const { return code_; }

 private:
  std::string code_;
};

struct Attribute {
  Attribute(const char* key, const Markup& text)
      : code(' ' + (key + ("=\"" + text.code())) + '"') {}
  // A coordinate in a figure.
  Attribute(const char* key, double number);

  std::string code;
};

Markup tag(const char* name, std::initializer_list<Attribute> attributes,
           const Markup& content = {});
inline Markup tag(const char* name, const Markup& content) { return tag(name, {}, content); }
// The first row is the heading.
Markup table_of(const std::vector<std::vector<Markup>>& rows);

// A coordinate, rounded to a tenth, which is finer than a screen shows.
std::string place_text(double place);
// To six digits, except that a whole number has all of its own.
std::string short_text(double number);
// Such as "12.4 us".
std::string duration_text(Duration time);

}  // namespace headrace::detail
