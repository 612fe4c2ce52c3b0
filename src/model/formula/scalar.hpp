// Terms of an expression as C++ values, so that arithmetic on them reads as usual.
#pragma once

#include <optional>

#include "model/expression.hpp"

namespace headrace::detail::model::formula {

// The CPU keeps a tile for each term on its stack.
inline constexpr u32 max_terms = 512;

struct Draft {
  Expression expression;
  bool needs_doubles = false;
};

// A term of a draft.
struct Scalar {
  const Term& term() const { return draft->expression.terms[place]; }
  std::optional<double> constant() const;
  bool is_zero() const { return constant() == 0.0; }
  // A constant in the same draft.
  Scalar number(double value) const { return {draft, draft->expression.number(value)}; }

  Draft* draft;
  u32 place;
};

// Works the operation out at once where its arguments are constants. Throws `Mistake` if the draft
// has grown too long.
Scalar apply(Op op, Scalar a, std::optional<Scalar> b = {}, std::optional<Scalar> c = {});

inline Scalar operator+(Scalar a, Scalar b) { return apply(Op::add, a, b); }
inline Scalar operator-(Scalar a, Scalar b) { return apply(Op::subtract, a, b); }
inline Scalar operator*(Scalar a, Scalar b) { return apply(Op::multiply, a, b); }
inline Scalar operator/(Scalar a, Scalar b) { return apply(Op::divide, a, b); }
inline Scalar operator-(Scalar a) { return apply(Op::negate, a); }
inline Scalar where(Scalar holds, Scalar a, Scalar b) { return apply(Op::where, holds, a, b); }
inline Scalar is_negative(Scalar a) { return apply(Op::less, a, a.number(0)); }
inline Scalar is_number(Scalar a) { return apply(Op::equal, a, a); }
inline Scalar is_below(Scalar a, double magnitude) {
  return apply(Op::less, apply(Op::abs, a), a.number(magnitude));
}

// The terms that `results` need, which are changed to their new places. Throws `Mistake` if there
// are too many.
Expression finish(const Draft& draft, std::span<u32> results);

}  // namespace headrace::detail::model::formula
