// Fills a `NodeError`'s fields from the backticks and quotes in its message.
#include "base/node_error.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

std::vector<NodeError::Mention> mentions_in(std::string_view problem) {
  std::vector<NodeError::Mention> mentions;
  for (std::size_t open = problem.find_first_of("`\""); open != std::string_view::npos;) {
    const std::size_t close = problem.find(problem[open], open + 1);
    if (close == std::string_view::npos) break;
    const bool is_setting = problem[open] == '`';
    const std::string_view marked = problem.substr(open, close + 1 - open);
    mentions.push_back(
        {is_setting, std::string(is_setting ? marked.substr(1, marked.size() - 2) : marked)});
    open = problem.find_first_of("`\"", close + 1);
  }
  return mentions;
}

std::string first_setting(const std::vector<NodeError::Mention>& mentions) {
  const auto found = std::ranges::find_if(mentions, &NodeError::Mention::is_setting);
  return found == mentions.end() ? "" : found->text;
}

}  // namespace

NodeError::NodeError(const std::string& node, Details details)
    : InputError(node + ": " + details.problem, node, first_setting(details.mentions)),
      details_(std::make_shared<Details>(std::move(details))) {}

void refuse(std::string_view node, const std::string& problem, u32 line) {
  throw NodeError(std::string(node), {problem, mentions_in(problem), line});
}

InputError in_file(const InputError& error, const std::string& file, u32 line) {
  return {file + (line != 0 ? ":" + number_text(line) : "") + ": " + error.what(), error.node(),
          error.setting()};
}

}  // namespace headrace::detail
