// Finds where C++ tokens and declarations end, and which names are declared.
#include "backend/cpp_outline.hpp"

#include <cctype>

namespace headrace::detail {
namespace {

bool is_word_character(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80;
}

bool is_identifier(std::string_view token) {
  return is_word_character(token.front()) && is_word_character(token.back()) &&
         (token[0] < '0' || token[0] > '9');
}

// The length up to and with `end`, which is looked for from `from`.
std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t at = text.find(end, from);
  return at == std::string_view::npos ? text.size() : at + end.size();
}

// Of a literal that ends with `quote`, or with its line at the latest.
std::size_t quoted_length(std::string_view text, char quote) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != quote && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at < text.size() && text[at] == quote ? at + 1 : at, text.size());
}

// Of the token, comment or blank that the text starts with.
std::size_t token_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  if (text.starts_with("\\\r\n")) return 3;
  if (text.starts_with("::") || text.starts_with("\\\n")) return 2;
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text, text[0]);
  if (!is_word_character(text[0])) return 1;
  const bool is_number = text[0] >= '0' && text[0] <= '9';
  std::size_t at = 1;
  while (at < text.size() && (is_word_character(text[at]) || (is_number && text[at] == '\''))) ++at;
  if (!text.substr(at).starts_with('"') ||
      !is_among(text.substr(0, at), {"R", "u8R", "uR", "UR", "LR"})) {
    return at;
  }
  const std::size_t open = std::min(text.find('(', at), text.size());
  return length_through(text, ")" + std::string(text.substr(at + 1, open - at - 1)) + '"', open);
}

// The place after the token at `at`, or after all of the bracket that it opens.
std::size_t after_group(CppTokens tokens, std::size_t at) {
  for (long depth = 0; at < tokens.size();) {
    const char c = tokens[at++][0];
    depth += long{c == '(' || c == '[' || c == '{'} - long{c == ')' || c == ']' || c == '}'};
    if (depth <= 0) break;
  }
  return at;
}

// The same, where `<` is a bracket too. A `;` shows that it was none.
std::size_t after_angles(CppTokens tokens, std::size_t at) {
  for (long depth = 0; at < tokens.size();) {
    depth += long{tokens[at] == "<"} - long{tokens[at] == ">"};
    at = after_group(tokens, at);
    if (depth <= 0 || (at < tokens.size() && tokens[at] == ";")) break;
  }
  return at;
}

// These are followed by a bracket or stand last, as a name that is declared does.
bool is_specifier(std::string_view word) {
  return is_among(word,
                  {"alignas", "decltype",      "requires",      "explicit",  "const",
                   "struct",  "class",         "union",         "enum",      "namespace",
                   "final",   "static_assert", "void",          "auto",      "int",
                   "float",   "double",        "__attribute__", "__align__", "__launch_bounds__"});
}

// Sets the kind and the names from the tokens that follow any `template <...>`.
void read_names(CppDeclaration& declaration, CppTokens tokens) {
  using Kind = CppDeclaration::Kind;
  bool is_value = false;  // within an initialiser, or a list of base classes
  for (std::size_t at = 0; at < tokens.size(); at = after_angles(tokens, at)) {
    const std::string_view word = tokens[at];
    const std::string_view before = at == 0 ? "" : tokens[at - 1];
    const std::string_view next = at + 1 < tokens.size() ? tokens[at + 1] : "{";
    is_value =
        is_among(word, {"=", ":"}) || (is_value && (word != "," || declaration.kind == Kind::type));
    if (is_value) continue;
    if (is_among(word, {"struct", "class", "union", "enum"})) declaration.kind = Kind::type;
    if (!is_identifier(word) || is_specifier(word)) continue;
    if (!is_among(before, {"", "::"}) && word != "operator" &&
        is_among(next, {"(", "=", ";", "[", ",", "{", ":", "final"})) {
      declaration.names.push_back(word);
    }
    if (next == "(" || word == "operator") {
      declaration.kind = Kind::function;
      return;
    }
  }
}

void read_enumerators(CppDeclaration& declaration) {
  const CppTokens members = declaration.members();
  for (std::size_t at = 0; at < members.size(); at = after_group(members, at)) {
    if (at == 0 || members[at - 1] == ",") declaration.names.push_back(members[at]);
  }
}

// The declaration that the tokens start with. It has at least one of them.
CppDeclaration first_declaration(CppTokens tokens) {
  using Kind = CppDeclaration::Kind;
  const auto is = [&](std::size_t at, std::string_view word) {
    return at < tokens.size() && tokens[at] == word;
  };
  CppDeclaration declaration;
  if (is_among(tokens[0], {"public", "protected", "private"}) && is(1, ":")) {
    declaration.all = tokens.first(2);
    return declaration;
  }
  std::size_t start = 0;
  while (is(start, "template") && is(start + 1, "<")) start = after_angles(tokens, start + 1);
  std::size_t end = start;
  while (end < tokens.size() && !is(end, "{") && !is(end, ";")) end = after_group(tokens, end);
  const CppTokens head = declaration.head = tokens.subspan(start, end - start);
  if (is(end, "{")) declaration.block = tokens.subspan(end, after_group(tokens, end) - end);
  end += declaration.block.size();

  if (is(start, "namespace") && head.size() > 1) {
    declaration.kind = Kind::name_space;
    declaration.names = {head[1]};
  } else if (!declaration.block.empty() &&
             (has_any(head, {"namespace"}) || (is(start, "extern") && head.size() == 2))) {
    declaration.kind = Kind::linkage;
  } else {
    read_names(declaration, head);
  }
  if (declaration.block.empty() || declaration.kind == Kind::type ||
      declaration.kind == Kind::other) {
    const std::size_t rest = end;
    while (end < tokens.size() && !is(end, ";")) end = after_group(tokens, end);
    // As in `typedef struct {...} Name;`.
    if (end > rest && is_identifier(tokens[end - 1])) declaration.names.push_back(tokens[end - 1]);
    end = std::min(end + 1, tokens.size());
  } else if (declaration.kind == Kind::function) {
    // The block was only the first of a constructor's initialisers.
    while (is(end, ",") || is(end, "{")) {
      while (end < tokens.size() && !is(end, "{")) end = after_group(tokens, end);
      end = after_group(tokens, end);
    }
  }
  if (has_any(head, {"enum"}) && !has_any(head, {"class", "struct"})) read_enumerators(declaration);
  if (has_run(head, {"using", "namespace"})) declaration.names.clear();
  declaration.all = tokens.first(end);
  return declaration;
}

}  // namespace

std::vector<std::string_view> cpp_tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  bool in_directive = false;
  while (!text.empty()) {
    const std::string_view token = text.substr(0, token_length(text));
    text.remove_prefix(token.size());
    const auto first = static_cast<unsigned char>(token[0]);
    in_directive = first == '#' || (in_directive && first != '\n');
    const bool is_comment = first == '/' && token.size() > 1;
    if (!in_directive && !is_comment && first > ' ' && first != '\\') tokens.push_back(token);
  }
  return tokens;
}

std::vector<CppDeclaration> declarations_in(CppTokens scope) {
  std::vector<CppDeclaration> declarations;
  while (!scope.empty()) {
    scope = scope.subspan(declarations.emplace_back(first_declaration(scope)).all.size());
  }
  return declarations;
}

std::vector<CppDeclaration> flat_declarations_in(CppTokens scope) {
  std::vector<CppDeclaration> declarations;
  for (std::vector<CppTokens> scopes{scope}; !scopes.empty();) {
    const CppTokens next = scopes.back();
    scopes.pop_back();
    for (CppDeclaration& declaration : declarations_in(next)) {
      if (declaration.kind == CppDeclaration::Kind::linkage) {
        scopes.push_back(declaration.members());
      } else {
        declarations.push_back(std::move(declaration));
      }
    }
  }
  return declarations;
}

}  // namespace headrace::detail
