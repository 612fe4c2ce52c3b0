// Parses a formula by recursive descent, one token ahead.
#include "model/formula/syntax.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"

namespace headrace::detail::model::formula {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool is_among(std::string_view word, Words words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_keyword(std::string_view word) {
  return is_among(word, {"and", "or", "not", "if", "else"});
}

// For what other languages write otherwise.
std::string cure_for(std::string_view token) {
  static const std::map<std::string_view, const char*> cures{
      {"=", "write == to compare, and give the result no name"},
      {"&&", "write and"},
      {"||", "write or"},
      {"!", "write not"},
      {"?", "write x if condition else y"},
      {"[", "a formula has no indices or lists, so give an array under `with`"},
      {",", "write decimals with a point, and one formula for each result"}};
  if (cures.contains(token)) return cures.at(token);
  return !token.empty() && u8(token[0]) > 127 ? "write it in ASCII" : "";
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) { advance(); }

  std::vector<SyntaxNode> parse() && {
    conditional();
    if (token_ == ")") throw Mistake{"closes a bracket that is not open", "", at_};
    if (!token_.empty()) lacks("an operator");
    return std::move(nodes_);
  }

 private:
  // A name may have dots, and a number takes the letters that follow it.
  void advance() {
    at_ = u32(std::min(text_.find_first_not_of(" \t\r\n", at_ + token_.size()), text_.size()));
    const std::string_view rest = text_.substr(at_);
    const bool is_decimal = starts_number(rest) && base_of(rest) == 10;
    std::size_t size = 0;
    while (size < rest.size()) {
      const char c = rest[size];
      const bool signs_exponent = is_decimal && size > 0 && (c == '+' || c == '-') &&
                                  (rest[size - 1] == 'e' || rest[size - 1] == 'E');
      if (!is_letter(c) && !is_digit(c) && c != '.' && !signs_exponent) break;
      ++size;
    }
    const bool is_pair =
        is_among(rest.substr(0, 2), {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"});
    token_ = rest.substr(0, size != 0 ? size : is_pair ? 2 : 1);
  }

  static bool starts_number(std::string_view text) {
    if (text.starts_with('.')) text.remove_prefix(1);
    return !text.empty() && is_digit(text[0]);
  }

  static int base_of(std::string_view number) {
    const std::string prefix = in_lower_case(std::string(number.substr(0, 2)));
    return prefix == "0x" ? 16 : prefix == "0o" ? 8 : prefix == "0b" ? 2 : 10;
  }

  [[noreturn]] void lacks(const std::string& wanted) const {
    throw Mistake{"needs " + wanted, cure_for(token_), at_};
  }

  bool take(std::string_view word) {
    if (token_ != word) return false;
    advance();
    return true;
  }

  u32 add(SyntaxNode node) {
    nodes_.push_back(std::move(node));
    return u32(nodes_.size() - 1);
  }

  u32 call(std::string_view name, u32 at, std::vector<u32> arguments) {
    return add({SyntaxNode::Kind::call, at, std::string(name), std::move(arguments)});
  }

  // Every recursion passes through here.
  u32 nested(u32 (Parser::*part)()) {
    if (++depth_ > max_depth)
      throw Mistake{"is nested past the limit of " + number_text(max_depth) + " levels", "", at_};
    const u32 node = (this->*part)();
    --depth_;
    return node;
  }

  u32 left_to_right(Words symbols, u32 (Parser::*part)()) {
    u32 left = (this->*part)();
    while (is_among(token_, symbols)) {
      const auto [symbol, at] = std::pair(token_, at_);
      advance();
      left = call(symbol, at, {left, (this->*part)()});
    }
    return left;
  }

  u32 prefixed(Words symbols, u32 (Parser::*same)(), u32 (Parser::*part)()) {
    const auto [symbol, at] = std::pair(token_, at_);
    if (!is_among(symbol, symbols)) return (this->*part)();
    advance();
    return call(symbol, at, {nested(same)});
  }

  // The levels of precedence, from the lowest.
  u32 conditional() {
    const u32 value = disjunction();
    const u32 at = at_;
    if (!take("if")) return value;
    const u32 condition = disjunction();
    if (!take("else")) lacks("else");
    return call("where", at, {condition, value, nested(&Parser::conditional)});
  }

  u32 disjunction() { return left_to_right({"or"}, &Parser::conjunction); }
  u32 conjunction() { return left_to_right({"and"}, &Parser::negation); }
  u32 negation() { return prefixed({"not"}, &Parser::negation, &Parser::comparison); }

  // `a < b < c` is `a < b and b < c`.
  u32 comparison() {
    u32 left = bit_or();
    std::optional<u32> all;
    while (is_among(token_, {"<", "<=", ">", ">=", "==", "!="})) {
      const auto [symbol, at] = std::pair(token_, at_);
      advance();
      const u32 right = bit_or();
      const u32 holds = call(symbol, at, {left, right});
      all = all ? call("and", at, {*all, holds}) : holds;
      left = right;
    }
    return all.value_or(left);
  }

  u32 bit_or() { return left_to_right({"|"}, &Parser::bit_xor); }
  u32 bit_xor() { return left_to_right({"^"}, &Parser::bit_and); }
  u32 bit_and() { return left_to_right({"&"}, &Parser::shift); }
  u32 shift() { return left_to_right({"<<", ">>"}, &Parser::sum); }
  u32 sum() { return left_to_right({"+", "-"}, &Parser::product); }
  u32 product() { return left_to_right({"*", "/", "//", "%"}, &Parser::factor); }
  u32 factor() { return prefixed({"+", "-", "~"}, &Parser::factor, &Parser::power); }

  u32 power() {
    const u32 base = atom();
    const u32 at = at_;
    return take("**") ? call("**", at, {base, nested(&Parser::factor)}) : base;
  }

  u32 atom() {
    const auto [word, at] = std::pair(token_, at_);
    if (take("(")) {
      const u32 inner = nested(&Parser::conditional);
      close_bracket(at);
      return inner;
    }
    if (starts_number(word)) return number();
    if (word.empty() || !is_letter(word[0]) || is_keyword(word)) lacks("a value");
    advance();
    const u32 opened_at = at_;
    if (!take("(")) return add({SyntaxNode::Kind::name, at, std::string(word)});
    std::vector<u32> arguments;
    for (bool has_more = true; has_more && token_ != ")"; has_more = take(","))
      arguments.push_back(nested(&Parser::conditional));
    close_bracket(opened_at);
    return call(word, at, std::move(arguments));
  }

  void close_bracket(u32 opened_at) {
    if (token_.empty()) throw Mistake{"does not close the bracket", "", opened_at};
    if (!take(")")) lacks("an operator or a closing bracket");
  }

  u32 number() {
    using enum SyntaxNode::Kind;
    std::string digits = in_lower_case(std::string(token_));
    std::erase(digits, '_');
    const int base = base_of(digits);
    SyntaxNode node{integer, at_};
    if (base != 10) {
      digits.erase(0, 2);
    } else if (digits.ends_with('j')) {
      digits.pop_back();
      node.kind = imaginary;
    } else if (digits.find_first_of(".e") != std::string::npos) {
      node.kind = real;
    }
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = node.kind == integer
                                   ? std::from_chars(digits.data(), end, node.integer, base)
                                   : std::from_chars(digits.data(), end, node.real);
    if (stop != end || error == std::errc::invalid_argument)
      throw Mistake{"has a malformed number", "write one as 2.5e3, and a product with *", at_};
    if (error != std::errc{} && node.kind == integer)
      throw Mistake{"has an integer of more than 64 bits", "write it as a float, as in 1e20", at_};
    if (error != std::errc{}) throw Mistake{"has a number that float64 cannot hold", "", at_};
    advance();
    return add(std::move(node));
  }

  std::string_view text_;
  std::string_view token_;  // empty at the end
  u32 at_ = 0;
  u32 depth_ = 0;
  std::vector<SyntaxNode> nodes_;
};

}  // namespace

std::string Mistake::describe(std::string_view text) const {
  std::string place;
  if (at == text.size()) {
    place = " at its end, in column " + number_text(*at + 1);
  } else if (at) {
    // The quote ends between characters of UTF-8.
    std::size_t end = std::min<std::size_t>(*at + 20, text.size());
    while (end < text.size() && end > *at && (u8(text[end]) & 0xc0) == 0x80) --end;
    place = " at column " + number_text(*at + 1) + ", " +
            in_quotes(std::string(text.substr(*at, end - *at)) + (end < text.size() ? "..." : ""));
  }
  return problem + place + (cure.empty() || cure.starts_with(';') ? "" : "; ") + cure;
}

std::vector<SyntaxNode> parse_formula(std::string_view text) {
  if (text.size() > max_characters) {
    throw Mistake{"is past the limit of " + number_text(max_characters) + " characters",
                  "split it into several nodes"};
  }
  return Parser(text).parse();
}

bool is_name(std::string_view text) {
  return !text.empty() && is_letter(text[0]) && !is_keyword(text) &&
         std::ranges::all_of(text, [](char c) { return is_letter(c) || is_digit(c); });
}

}  // namespace headrace::detail::model::formula
