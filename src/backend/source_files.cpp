// Follows the includes of a user's header, and reads the files.
#include "backend/source_files.hpp"

#include <algorithm>
#include <filesystem>
#include <headrace/error.hpp>

#include "base/text.hpp"

namespace headrace::detail {

std::vector<std::string_view> includes_in(std::string_view text) {
  constexpr std::string_view word = "include";
  constexpr std::size_t none = std::string_view::npos;
  std::vector<std::string_view> names;
  for (std::size_t at = text.find(word); at != none; at = text.find(word)) {
    const std::string_view before = text.substr(0, text.substr(0, at).find_last_not_of(" \t") + 1);
    text.remove_prefix(at + word.size());
    if (!before.ends_with('#') && !before.ends_with("__has_")) continue;
    const std::size_t open = text.find_first_not_of(" \t(");
    if (open == none) break;
    if (text[open] == '"' || text[open] == '<') {
      text.remove_prefix(open + 1);
      names.push_back(text.substr(0, text.find_first_of("\">\n")));
      text.remove_prefix(names.back().size());
    } else {
      names.emplace_back();
    }
  }
  return names;
}

SourceFiles read_sources(const std::vector<std::string>& first) {
  namespace fs = std::filesystem;
  SourceFiles files;
  // A file that is a link keeps its own name, since its includes count from there.
  const auto add = [&](const fs::path& path) {
    std::error_code error;
    if (!fs::is_regular_file(path, error)) return;
    const std::string whole =
        fs::canonical(fs::absolute(path, error).parent_path(), error) / path.filename();
    if (std::ranges::count(files.paths, whole) == 0) files.paths.push_back(whole);
  };
  for (const std::string& path : first) add(path);
  for (std::size_t next = 0; next < files.paths.size(); ++next) {
    const fs::path path = files.paths[next];
    const std::string text = contents_of(path);
    files.contents += std::to_string(text.size()) + "\n" + text;
    for (const std::string_view name : includes_in(text)) {
      if (name.empty()) files.is_complete = false;
      add(path.parent_path() / name);
    }
  }
  return files;
}

SourceFiles read_again(const std::vector<std::string>& paths, const std::string& contents) {
  SourceFiles files = read_sources(paths);
  if (files.contents == contents) return files;
  throw InputError(in_quotes(paths.at(0)) +
                   ", or a file that it includes, changed while it was compiled; try again");
}

}  // namespace headrace::detail
