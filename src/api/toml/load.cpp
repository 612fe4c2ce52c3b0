// `load_pipeline`: parses a pipeline file with toml++, within limits on its size and nesting.
//
// Some of toml++'s assertions fail on text that it goes on to refuse, and with NDEBUG it lets the
// compiler assume them.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <headrace/error.hpp>
#include <headrace/toml.hpp>
#include <system_error>

namespace headrace {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{1} << 20;
constexpr unsigned max_depth = TOML_MAX_NESTED_VALUES;
constexpr unsigned max_dots = 1024;

[[noreturn]] void refuse_line(const std::string& path, unsigned line, const std::string& problem) {
  throw InputError(path + ":" + std::to_string(line) + ": " + problem);
}

[[noreturn]] void refuse_depth(const std::string& path, unsigned line) {
  refuse_line(path, line, "is nested past the limit of " + std::to_string(max_depth) + " levels");
}

std::string read_text(const std::string& path) {
  std::string text(max_file_bytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    throw InputError(path + ": cannot be read: " + std::generic_category().message(errno) +
                     "; give a pipeline file");
  }
  if (!file.eof()) {
    throw InputError(path +
                     ": is past the limit of 1 MiB for a pipeline file; keep arrays in .npy files");
  }
  text.resize(file.gcount());
  return text;
}

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

// The length of the quoted string that `text` starts with. It stops early at a byte that is not
// ASCII after a backslash.
std::size_t quoted_length(std::string_view text) {
  const char quote = text[0];
  const std::string mark(text.starts_with(std::string(3, quote)) ? 3 : 1, quote);
  for (std::size_t at = mark.size(); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      const std::size_t next = text.find_first_not_of(" \t\r\n", ++at);
      if (next < text.size() && !is_ascii(text[next])) return next;
    } else if (text.substr(at).starts_with(mark)) {
      return mark.size() == 1 ? at + 1 : std::min(text.find_first_not_of(quote, at), at + 5);
    } else if (text[at] == '\n' && mark.size() == 1) {
      return at;
    }
  }
  return text.size();
}

// toml++ bounds the nesting of values, but recurses without a bound over the parts of a dotted key.
// And its test for a blank has undefined behaviour for some letters that are not ASCII.
void check_unquoted(const std::string& path, std::string_view text) {
  unsigned dots = 0;
  for (std::size_t at = text.starts_with("\xEF\xBB\xBF") ? 3 : 0; at < text.size();) {
    const auto line = [&] { return unsigned(std::ranges::count(text.substr(0, at), '\n')) + 1; };
    const char c = text[at];
    if (c == '\n' || c == ',') dots = 0;
    if (c == '.' && ++dots > max_dots) refuse_depth(path, line());
    if (!is_ascii(c)) {
      refuse_line(path, line(),
                  "is not valid TOML: a character that is not ASCII stands outside plain quotes, "
                  "or after a backslash; put it in quotes, in UTF-8");
    }
    if (c == '#') {
      at = text.find('\n', at);
    } else {
      at += c == '"' || c == '\'' ? quoted_length(text.substr(at)) : 1;
    }
  }
}

Value::Table table_of(const std::string& path, const toml::table& table, unsigned depth);

Value value_of(const std::string& path, const toml::node& node, unsigned depth) {
  const unsigned line = node.source().begin.line;
  if (depth > max_depth) refuse_depth(path, line);
  Value value = node.visit([&]<class Node>(const Node& held) -> Value {
    if constexpr (toml::is_table<Node>) {
      return table_of(path, held, depth);
    } else if constexpr (toml::is_array<Node>) {
      Value::List list;
      for (const toml::node& item : held) list.push_back(value_of(path, item, depth + 1));
      return list;
    } else if constexpr (toml::is_chronological<Node>) {
      refuse_line(path, line, "TOML reads this as a date or a time of day; put it in quotes");
    } else {
      return held.get();
    }
  });
  value.line = line;
  return value;
}

// toml++ sorts by key, and this restores the file's order.
Value::Table table_of(const std::string& path, const toml::table& table, unsigned depth) {
  Value::Table entries;
  for (const auto& [key, node] : table) {
    entries.emplace_back(key.str(), value_of(path, node, depth + 1));
  }
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.second.line; });
  return entries;
}

}  // namespace

PipelineFile load_pipeline(const std::string& path) {
  const std::string text = read_text(path);
  check_unquoted(path, text);
  try {
    return pipeline_from(table_of(path, toml::parse(text), 0), path);
  } catch (const toml::parse_error& error) {
    // It may quote the end of the line.
    std::string problem(error.description());
    std::ranges::replace_if(problem, [](unsigned char c) { return c < ' '; }, ' ');
    refuse_line(path, error.source().begin.line,
                "is not valid TOML at column " + std::to_string(error.source().begin.column) +
                    ": " + problem);
  }
}

}  // namespace headrace
