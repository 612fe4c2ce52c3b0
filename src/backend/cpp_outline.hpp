// Splits C++ text into tokens and declarations. It knows no types and expands no macro, so what it
// finds is a good guess, on which a compiler then has the last word. It takes any text.
#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::detail {

using CppTokens = std::span<const std::string_view>;
using CppNames = std::set<std::string, std::less<>>;

// Views into `text`, without comments and directives. Punctuation comes singly, except for "::".
std::vector<std::string_view> cpp_tokens(std::string_view text);

inline bool is_among(std::string_view token, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, token) != words.end();
}

inline bool has_any(CppTokens tokens, std::initializer_list<std::string_view> words) {
  return std::ranges::find_first_of(tokens, words) != tokens.end();
}

// Whether these words come one after the other.
inline bool has_run(CppTokens tokens, std::initializer_list<std::string_view> words) {
  return !std::ranges::search(tokens, words).empty();
}

struct CppDeclaration {
  // `linkage` is an `extern "C"` block, or an unnamed or inline namespace.
  enum class Kind { name_space, linkage, type, function, other };

  Kind kind = Kind::other;
  CppTokens all;
  CppTokens head;                       // from after any `template <...>` to the block or the end
  CppTokens block;                      // with its braces, if it has one
  std::vector<std::string_view> names;  // that it declares, unless they are qualified

  CppTokens members() const { return block.size() < 2 ? block.first(0) : inner(block); }

 private:
  static CppTokens inner(CppTokens tokens) { return tokens.subspan(1, tokens.size() - 2); }
};

// Those of one scope: a file, or the members of a namespace or a class.
std::vector<CppDeclaration> declarations_in(CppTokens scope);

// The same, with the members of each `linkage` block in its place.
std::vector<CppDeclaration> flat_declarations_in(CppTokens scope);

}  // namespace headrace::detail
