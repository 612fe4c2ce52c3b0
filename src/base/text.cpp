// Quotes, splits and joins text, and suggests names for misspelled ones.
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/error.hpp>
#include <sstream>
#include <system_error>

namespace headrace::detail {

std::string printable(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string result;
  for (const char c : text.substr(0, longest)) {
    result += static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? '?' : c;
  }
  return result + (text.size() > longest ? "..." : "");
}

std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

std::string counted(unsigned long count, const std::string& noun) {
  return number_text(count) + " " + noun + (count == 1 ? "" : "s");
}

void check_name(const std::string& name, const char* of) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, is_plain)) {
    throw InputError(in_quotes(name) + " cannot name " + of +
                     "; use up to 64 letters, digits, _ and -");
  }
}

std::string table_text(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(widths[i] + 2 - row[i].size(), ' ');
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string contents_of(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(contents).str();
}

std::string last_error() { return std::generic_category().message(errno); }

std::string seconds_text(std::chrono::duration<double> time) {
  return number_text(time.count()) + " s";
}

std::string in_lower_case(std::string text) {
  for (char& c : text) c = char(std::tolower(u8(c)));
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return text.substr(0, 0);
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (;;) {
    const std::size_t end = text.find_first_of(separators);
    parts.push_back(trimmed(text.substr(0, end)));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

namespace {

// The edit distance, ignoring case. Swapping two neighbouring letters counts as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t k) {
    return std::tolower(u8(a[i - 1])) == std::tolower(u8(b[k - 1]));
  };
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t k = 0; k <= b.size(); ++k) {
      std::size_t& least = cost[i][k] = std::max(i, k);
      if (i == 0 || k == 0) continue;
      least = std::min({cost[i - 1][k] + 1, cost[i][k - 1] + 1, cost[i - 1][k - 1] + !same(i, k)});
      if (i > 1 && k > 1 && same(i, k - 1) && same(i - 1, k)) {
        least = std::min(least, cost[i - 2][k - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string suggestion(std::string_view given, const std::vector<std::string>& names) {
  constexpr std::size_t longest = 64;
  given = given.substr(0, longest);
  const std::string* nearest = nullptr;
  std::size_t least = 2 + given.size() / 3;
  for (const std::string& name : names) {
    const std::size_t edits = edit_distance(given, std::string_view(name).substr(0, longest));
    if (edits >= least || edits >= name.size()) continue;
    least = edits;
    nearest = &name;
  }
  return nearest != nullptr ? "; did you mean " + *nearest + "?" : "";
}

std::string bytes_text(unsigned long bytes) {
  constexpr std::array units{" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  const auto unit = std::size_t(std::bit_width(bytes | 1) - 1) / 10;
  return number_text(std::round(std::ldexp(double(bytes), -10 * int(unit)) * 10) / 10) +
         units.at(unit);
}

}  // namespace headrace::detail
