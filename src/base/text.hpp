// Numbers and names, to and from the text of settings and messages.
#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::detail {

// A user's text for a one-line message: shortened, and with control characters replaced.
std::string printable(std::string_view text);
std::string in_quotes(std::string_view text);

// The shortest text that reads back as the same number.
template <class T>
std::string number_text(T number) {
  std::array<char, 32> digits{};
  return {digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

// Such as "1 thread" or "2 threads".
std::string counted(unsigned long count, const std::string& noun);

// Throws `InputError` unless `name` is a valid name. `of` says what it names, such as "a node".
void check_name(const std::string& name, const char* of);

std::string in_lower_case(std::string text);
std::string_view trimmed(std::string_view text);
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string joined(const std::vector<std::string>& parts, std::string_view separator);

// Lines with their cells in columns. All rows are equally long.
std::string table_text(const std::vector<std::vector<std::string>>& rows);

// "; did you mean NAME?" for the nearest of `names`, if one is near. Otherwise nothing.
std::string suggestion(std::string_view given, const std::vector<std::string>& names);

// A whole file's text. Empty if it cannot be read.
std::string contents_of(const std::string& path);

// What `errno` says.
std::string last_error();

// Such as "0.25 s".
std::string seconds_text(std::chrono::duration<double> time);

// Such as "240 B" or "1.5 MiB".
std::string bytes_text(unsigned long bytes);

// Empty unless all of `text` is one number that fits T.
template <class T>
std::optional<T> to_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace headrace::detail
