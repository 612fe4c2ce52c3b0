// An error about one node or connection. It has fields, so that no handler needs to parse its
// message.
#pragma once

#include <headrace/detail/platform/compiler.hpp>
#include <headrace/error.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::detail {

class NodeError : public InputError {
 public:
  // A setting that the problem names, or a value that it quotes.
  struct Mention {
    bool is_setting;
    std::string text;  // a value keeps its quotes
  };

  struct Details {
    std::string problem;            // the message, without the node's name
    std::vector<Mention> mentions;  // in the problem's order
    u32 line;  // in the pipeline's file; 0 if it is to be found from `mentions`
  };

  NodeError(const std::string& node, Details details);

  const Details& details() const { return *details_; }

 private:
  std::shared_ptr<const Details> details_;
};

// Throws a `NodeError` that reads "NODE: PROBLEM". The problem marks each setting with backticks,
// as a stage's `check` does. Those fill the error's fields, and the command shows them as flags.
[[noreturn]] void refuse(std::string_view node, const std::string& problem, u32 line = 0);

// A copy of `error` whose message starts with "FILE:LINE: ", or with "FILE: " if `line` is 0.
InputError in_file(const InputError& error, const std::string& file, u32 line);

}  // namespace headrace::detail
