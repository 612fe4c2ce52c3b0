// Works expressions out on the CPU, a tile of elements at a time.
#include <headrace/detail/platform/vectorised.hpp>

#include "model/expression.hpp"
#include "model/float_functions.hpp"

namespace headrace::detail::model {
namespace {

bool are_below(const float* values, u32 count, float limit) {
  u32 found = 0;
  vectorised([=, &found] {
    u32 outside = 0;
    for (u64 i = 0; i < count; ++i) outside |= u32{!(std::fabs(values[i]) < limit)};
    found = outside;
  });
  return found == 0;
}

// False if float_functions.hpp does not have the operation for these values.
template <class Fill>
bool fill_with_float_function(Op op, const float* a, const float* b, u32 count, Fill fill) {
  if (op == Op::log || op == Op::log2 || op == Op::log10) {
    const double scale = op == Op::log    ? 1
                         : op == Op::log2 ? std::numbers::log2e
                                          : std::numbers::log10e;
    fill([=](u64 i) { return scaled_logarithm(a[i], scale); });
  } else if (op == Op::atan2) {
    fill([=](u64 i) { return angle_of(a[i], b[i]); });
  } else if (op == Op::hypot) {
    fill([=](u64 i) { return magnitude_of(a[i], b[i]); });
  } else if (op == Op::sin || op == Op::cos) {
    const double shift = op == Op::cos ? 0.5 : 0;
    const auto sine = [=](u64 i) { return shifted_sine(a[i], shift); };
    if (are_below(a, count, most_shifted_sine)) {
      fill(sine);
    } else {
      // A result does not depend on its neighbours.
      fill([=](u64 i) {
        if (std::fabs(a[i]) < most_shifted_sine) return sine(i);
        return op == Op::cos ? std::cos(a[i]) : std::sin(a[i]);
      });
    }
  } else {
    return false;
  }
  return true;
}

}  // namespace

template <class Real>
void evaluate(const Expression& expression, u32 count, const Real** values, Real* tiles,
              const LookupTile* lookups) {
  for (u32 place = 0; place < expression.terms.size(); ++place) {
    const Term& term = expression.terms[place];
    if (term.op == Op::operand || term.op == Op::total) continue;
    const Real* a = values[term.of[0]];
    const Real* b = values[term.of[1]];
    const Real* c = values[term.of[2]];
    Real* to = tiles + u64{place} * tile_size;
    const auto fill = [=](auto value_at) {
      vectorised([=] {
        for (u32 i = 0; i < count; ++i) to[i] = value_at(i);
      });
    };
    if constexpr (is_same<Real, float>) {
      if (fill_with_float_function(term.op, a, b, count, fill)) {
        values[place] = to;
        continue;
      }
    }
    switch (term.op) {
      case Op::operand:
      case Op::total: break;
      case Op::number: fill([number = Real(term.number)](u32) { return number; }); break;
      case Op::lookup:
        fill([a, from = values[place], tile = lookups[place]](u32 i) {
          return a[i] >= 0 ? from[tile.offsets[i] + i32(lesser(a[i], Real(tile.reach)))] : 0;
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
