// Builds expressions, and writes them as C++.
#include "model/expression.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace headrace::detail::model {

const OpInfo& op_info(Op op) {
#define HEADRACE_INFO(name, arity, cost, value) OpInfo{#name, arity, cost},
  static constexpr std::array infos{OpInfo{"number", 0, 0}, OpInfo{"operand", 0, 2},
                                    OpInfo{"total", 0, 0}, OpInfo{"lookup", 1, 8},
                                    HEADRACE_OPERATIONS(HEADRACE_INFO)};
#undef HEADRACE_INFO
  return infos.at(std::size_t(op));
}

bool Term::operator==(const Term& other) const {
  return op == other.op && of == other.of && operand == other.operand &&
         std::bit_cast<u64>(number) == std::bit_cast<u64>(other.number);
}

u32 Expression::add(const Term& term) {
  const auto place = u32(std::ranges::find(terms, term) - terms.begin());
  if (place == terms.size()) terms.push_back(term);
  return place;
}

u32 Expression::cost() const {
  u32 sum = 0;
  for (const Term& term : terms) sum += op_info(term.op).cost;
  return sum;
}

std::string statements_of(const Expression& expression, const std::string& prefix,
                          const std::function<std::string(const Term&, const std::string&)>& leaf) {
  std::string text;
  for (u32 place = 0; place < expression.terms.size(); ++place) {
    const Term& term = expression.terms[place];
    std::vector<std::string> arguments;
    for (u32 i = 0; i < op_info(term.op).arity; ++i)
      arguments.push_back(prefix + number_text(term.of.at(i)));
    text += "const Real " + prefix + number_text(place) + " = ";
    if (term.op == Op::number) {
      text += "Real(bit_cast<double>(" + number_text(std::bit_cast<u64>(term.number)) + "UL))";
    } else if (term.op <= Op::lookup) {
      text += "Real(" + leaf(term, joined(arguments, "")) + ")";
    } else {
      text +=
          "operation::" + std::string(op_info(term.op).name) + "(" + joined(arguments, ", ") + ")";
    }
    text += ";\n";
  }
  return text;
}

}  // namespace headrace::detail::model
