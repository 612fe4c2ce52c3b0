// Works expressions out on the CPU, a tile of elements at a time.
#include <headrace/detail/platform/vectorised.hpp>

#include "model/expression.hpp"

namespace headrace::detail::model {

template <class Real>
void evaluate(const Expression& expression, u32 count, const Real** values, Real* tiles,
              const LookupTile* lookups) {
  for (u32 place = 0; place < expression.terms.size(); ++place) {
    const Term& term = expression.terms[place];
    const Real* a = values[term.of[0]];
    const Real* b = values[term.of[1]];
    const Real* c = values[term.of[2]];
    Real* to = tiles + u64{place} * tile_size;
    const auto fill = [=](auto value_at) {
      vectorised([=] {
        for (u32 i = 0; i < count; ++i) to[i] = value_at(i);
      });
    };
    switch (term.op) {
      case Op::operand:
      case Op::total: continue;
      case Op::number: fill([number = Real(term.number)](u32) { return number; }); break;
      case Op::lookup:
        fill([a, from = values[place], tile = lookups[place]](u32 i) {
          return from[tile.offsets[i] + i32(a[i] > 0 ? lesser(a[i], Real(tile.reach)) : 0)];
        });
        break;
#define HEADRACE_CASE(name, arity, cost, value)                                           \
  case Op::name:                                                                          \
    fill([=](u32 i) {                                                                     \
      return operation::name<Real>(a[i], (arity) > 1 ? b[i] : 0, (arity) > 2 ? c[i] : 0); \
    });                                                                                   \
    break;
        HEADRACE_OPERATIONS(HEADRACE_CASE)
#undef HEADRACE_CASE
    }
    values[place] = to;
  }
}

template void evaluate(const Expression&, u32, const float**, float*, const LookupTile*);
template void evaluate(const Expression&, u32, const double**, double*, const LookupTile*);

}  // namespace headrace::detail::model
