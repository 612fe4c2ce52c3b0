// Folds constants while an expression is built, and drops the terms that its result does not need.
#include "model/formula/scalar.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/formula/syntax.hpp"

namespace headrace::detail::model::formula {
namespace {

[[noreturn]] void refuse_length() {
  throw Mistake{"goes past the limit of " + number_text(max_terms) + " operations",
                "split it into several nodes"};
}

double value_of(Op op, const std::array<double, 3>& arguments) {
  const Term given{.op = Op::operand};
  const Expression expression{{given, given, given, {.op = op, .of = {0, 1, 2}}}};
  std::array<const double*, 4> values{&arguments[0], &arguments[1], &arguments[2], nullptr};
  std::vector<double> tiles(values.size() * tile_size);
  evaluate(expression, 1, values.data(), tiles.data());
  return *values.back();
}

}  // namespace

std::optional<double> Scalar::constant() const {
  return term().op == Op::number ? std::optional(term().number) : std::nullopt;
}

Scalar apply(Op op, Scalar a, std::optional<Scalar> b, std::optional<Scalar> c) {
  // Some terms are dropped at the end, so there is room to spare.
  if (a.draft->expression.terms.size() > 8 * max_terms) refuse_length();
  if (op == Op::where && a.constant()) return a.is_zero() ? *c : *b;
  if (op == Op::where && b->place == c->place) return *b;
  if (op == Op::multiply && a.constant() == 1.0) return *b;
  if (op == Op::multiply && b->constant() == 1.0) return a;
  const std::array all{a.constant(), b.value_or(a).constant(), c.value_or(a).constant()};
  if (all[0] && all[1] && all[2]) return a.number(value_of(op, {*all[0], *all[1], *all[2]}));
  return {a.draft, a.draft->expression.apply(op, a.place, b ? b->place : 0, c ? c->place : 0)};
}

Expression finish(const Draft& draft, std::span<u32> results) {
  const std::vector<Term>& terms = draft.expression.terms;
  std::vector<bool> is_needed(terms.size());
  for (const u32 place : results) is_needed[place] = true;
  for (u64 place = terms.size(); place-- > 0;) {
    for (u32 i = 0; is_needed[place] && i < op_info(terms[place].op).arity; ++i)
      is_needed[terms[place].of.at(i)] = true;
  }
  Expression kept;
  std::vector<u32> places(terms.size());
  for (u32 place = 0; place < terms.size(); ++place) {
    if (!is_needed[place]) continue;
    Term term = terms[place];
    for (u32 i = 0; i < op_info(term.op).arity; ++i) term.of.at(i) = places[term.of.at(i)];
    const bool changes_nothing = term.op == Op::to_float32 && !draft.needs_doubles;
    places[place] = changes_nothing ? term.of[0] : kept.add(term);
    if (kept.terms.size() > max_terms) refuse_length();
  }
  for (u32& place : results) place = places[place];
  return kept;
}

}  // namespace headrace::detail::model::formula
