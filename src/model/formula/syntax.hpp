// The syntax of a formula, which is that of a Python expression.
#pragma once

#include <headrace/detail/platform/compiler.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::detail::model::formula {

inline constexpr u32 max_characters = 4096;
inline constexpr u32 max_depth = 64;

// What is wrong with a formula.
struct Mistake {
  // The problem, its place in `text`, and the cure.
  std::string describe(std::string_view text) const;

  std::string problem;  // starts with a verb, whose subject is the formula
  std::string cure = {};
  std::optional<u32> at = {};  // from 0
};

struct SyntaxNode {
  enum class Kind : u8 { integer, real, imaginary, name, call };

  Kind kind;
  u32 at;
  // Of a name or a function. An operator is a call of its symbol, and `x if c else y` of `where`.
  std::string name = {};
  std::vector<u32> arguments = {};
  u64 integer = 0;
  double real = 0;
};

// Each node comes after its arguments, and the last is the whole. Throws `Mistake`.
std::vector<SyntaxNode> parse_formula(std::string_view text);

// Whether a formula could use `text` as a name.
bool is_name(std::string_view text);

}  // namespace headrace::detail::model::formula
