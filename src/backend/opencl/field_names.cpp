// Replaces field names that are keywords or may be macros, in declarations and in a stage's body.
#include "backend/opencl/field_names.hpp"

#include <algorithm>
#include <cctype>

namespace headrace::detail::opencl {
namespace {

// Those of C and of OpenCL C up to 3.0, and clang's. Types and functions that are declared in a
// header are missing, since a field may have their names.
constexpr std::string_view keywords =
    " addrspace_cast asm auto bool break case char const constant continue default defined do"
    " double else enum extern false float for generic global goto half if inline int kernel local"
    " long pipe private read_only read_write register restrict return short signed sizeof static"
    " struct switch true typedef typeof uniform union unsigned vec_step void volatile while"
    " write_only ";

bool is_in_word(char c) { return c == '_' || (c > 0 && std::isalnum(c) != 0); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

// C keeps the names that start with `__`, or with `_` and a capital, for the compiler.
bool is_keyword(const std::string& name) {
  return keywords.find(" " + name + " ") != std::string_view::npos ||
         (name.starts_with("image") && name.ends_with("_t")) || name.starts_with("__") ||
         (name[0] == '_' && is_capital(name[1]));
}

// Each driver has macros of its own, so the preprocessor is asked.
bool may_be_macro(const std::string& name) {
  return is_capital(name[0]) || name.starts_with("cl_") || name.starts_with("cles_");
}

std::string stand_in(const std::string& name) { return "headrace_field_" + name; }

}  // namespace

std::string FieldNames::add(const std::string& owner, std::string name) {
  std::ranges::replace_if(name, [](char c) { return !is_in_word(c); }, '_');
  if (name.empty() || is_digit(name[0])) name.insert(0, "_");
  while (!taken_.insert(owner + "." + name).second) name += '_';
  if (!is_keyword(name) && !may_be_macro(name)) return name;
  renamed_.insert(name);
  return stand_in(name);
}

// A name that is no macro stays as it is, since a body's own struct may have such a field too.
std::string FieldNames::definitions() const {
  std::string text;
  for (const std::string& name : renamed_) {
    if (is_keyword(name)) continue;
    text += "#ifndef " + name + "\n#define " + stand_in(name) + " " + name + "\n#endif\n";
  }
  return text;
}

std::string FieldNames::applied_to(std::string_view body) const {
  std::string text;
  while (!body.empty()) {
    // A number takes its point and its suffix along.
    const bool is_number = is_digit(body[0]);
    const auto belongs = [&](char c) { return is_in_word(c) || (is_number && c == '.'); };
    const std::string token(body.begin(),
                            std::max(std::ranges::find_if_not(body, belongs), body.begin() + 1));
    body.remove_prefix(token.size());
    const std::string_view before(text.data(), text.find_last_not_of(" \t") + 1);
    const bool is_field = before.ends_with('.') || before.ends_with("->");
    text += is_field && renamed_.contains(token) ? stand_in(token) : token;
  }
  return text;
}

}  // namespace headrace::detail::opencl
