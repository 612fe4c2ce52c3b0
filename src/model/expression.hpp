// Element-wise arithmetic as a list of terms. Formulas and networks both consist of it.
#pragma once

#include <array>
#include <functional>
#include <headrace/stages/model/operations.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::detail::model {

#define HEADRACE_NAME(name, arity, cost, value) name,
enum class Op : u8 {
  number,   // `Term::number`
  operand,  // the element of `Term::operand`
  total,    // what a step has combined: see `Step`
  lookup,  // of `Term::operand`, the value that lies `of[0]` places after its element, or 0 if that
           // is negative
  HEADRACE_OPERATIONS(HEADRACE_NAME)
};
#undef HEADRACE_NAME

struct OpInfo {
  std::string_view name;
  u32 arity;
  u32 cost;
};

const OpInfo& op_info(Op op);

struct Term {
  Op op = Op::number;
  std::array<u32, 3> of = {};  // earlier terms, as many as the operation's arity; the rest are 0
  u32 operand = 0;
  double number = 0;

  bool reads_operand() const { return op == Op::operand || op == Op::lookup; }
  // Numbers are compared by their bits.
  bool operator==(const Term& other) const;
};

struct Expression {
  std::vector<Term> terms;

  // Each returns a term's place. A term that is there already is not added again.
  u32 add(const Term& term);
  u32 number(double value) { return add({.op = Op::number, .number = value}); }
  u32 operand(u32 index) { return add({.op = Op::operand, .operand = index}); }
  u32 apply(Op op, u32 a, u32 b = 0, u32 c = 0) { return add({.op = op, .of = {a, b, c}}); }

  u32 cost() const;
  bool operator==(const Expression&) const = default;
};

// For the GPU: C++ statements that declare each term as `const Real PREFIXn`, where n is its place.
// `leaf` gives the text of an operand, a total or a lookup. Its second argument is the name of a
// lookup's index.
std::string statements_of(const Expression& expression, const std::string& prefix,
                          const std::function<std::string(const Term&, const std::string&)>& leaf);

// The CPU works on this many elements at a time.
inline constexpr u32 tile_size = 256;

// For the CPU: works each term out for `count` elements, at most a tile. `values` has an entry for
// each term. The caller has pointed those of operands and totals at their elements, and those of
// lookups at the start of what they look up, with `lookups` as below. The others are pointed into
// `tiles`, which has `tile_size` numbers for each term.
struct LookupTile {
  const i32* offsets;  // of each element, before its index is added
  u32 reach;           // a greater index counts as this
};
template <class Real>
void evaluate(const Expression& expression, u32 count, const Real** values, Real* tiles,
              const LookupTile* lookups = nullptr);

}  // namespace headrace::detail::model
