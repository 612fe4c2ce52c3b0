// Lowers each operator to real terms, and works out the bounds of integers.
#include "model/formula/arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/formula/syntax.hpp"

namespace headrace::detail::model::formula {
namespace {

// Below these, integers are exact in a float32, in a float64 and in a pair.
constexpr double exact_in_float = 0x1p24;
constexpr double exact_in_double = 0x1p53;
constexpr double exact_in_pair = 0x1p100;

struct Pair {
  Scalar value;
  Scalar rest;
};

Pair alone(Scalar value) { return {value, value.number(0)}; }
Pair pair_of(const Quantity& a) { return {a.value, a.second}; }

// Knuth's two-sum: the rounded sum, and its error.
Pair exact_sum(Scalar a, Scalar b) {
  const Scalar sum = a + b;
  const Scalar part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

Pair with_added(Pair a, std::initializer_list<Scalar> small_parts) {
  Scalar rest = a.rest;
  for (const Scalar part : small_parts) rest = part.is_zero() ? rest : rest + part;
  return rest.place == a.rest.place ? a : exact_sum(a.value, rest);
}

Pair operator+(Pair a, Pair b) { return with_added(exact_sum(a.value, b.value), {a.rest, b.rest}); }
Pair operator-(Pair a) { return {-a.value, a.rest.is_zero() ? a.rest : -a.rest}; }

// Two rests meet only in a product that is past what a pair holds.
Pair operator*(Pair a, Pair b) {
  const Scalar product = a.value * b.value;
  const auto times = [](Scalar rest, Scalar value) { return rest.is_zero() ? rest : rest * value; };
  return with_added({product, apply(Op::fma, a.value, b.value, -product)},
                    {times(a.rest, b.value), times(b.rest, a.value)});
}

void hold_exactly(Scalar any, Bound reach) { any.draft->needs_doubles |= reach >= exact_in_float; }

Quantity integer(Pair a, Bound least, Bound most, Origin origin) {
  if (a.value.constant() && a.rest.constant() && std::isfinite(*a.value.constant())) {
    least = most = Bound{*a.value.constant()} + *a.rest.constant();
  } else {
    hold_exactly(a.value, std::max(-least, most));
  }
  if (std::max(-least, most) > exact_in_pair) {
    if (!origin.has_64_bit_integer)
      return real(a.value, origin | Origin{a.value.constant() ? Width::any : Width::float64});
    a.value = where(is_below(a.value, exact_in_pair), a.value, a.value.number(not_a_number));
    least = std::clamp<Bound>(least, -exact_in_pair, exact_in_pair);
    most = std::clamp<Bound>(most, -exact_in_pair, exact_in_pair);
    origin.may_fail = true;
  }
  if (std::max(-least, most) <= exact_in_double) a = alone(a.value);
  return {Kind::integer, a.value, a.rest, origin, least, most};
}

// As `integer`, for a result that lies between its operands.
Quantity of_kind(Kind kind, Pair a, Bound least, Bound most, Origin origin) {
  if (kind == Kind::integer) return integer(a, least, most, origin);
  return {kind, a.value, a.rest, origin, least, most};
}

Quantity sum_of(const Quantity& a, const Quantity& b, bool subtracts) {
  const auto combined = [&](Scalar x, Scalar y) { return subtracts ? x - y : x + y; };
  const auto exact = [&] { return pair_of(a) + (subtracts ? -pair_of(b) : pair_of(b)); };
  const Origin origin = a.origin | b.origin;
  const Scalar rounded = combined(a.value, b.value);
  if (std::max(a.kind, b.kind) == Kind::complex) {
    return complex(rounded, b.kind == Kind::complex ? combined(a.imaginary(), b.second) : a.second,
                   origin);
  }
  if (a.is_whole() && b.is_whole()) {
    return integer(a.reach() + b.reach() > exact_in_double ? exact() : alone(rounded),
                   a.least + (subtracts ? -b.most : b.least),
                   a.most + (subtracts ? -b.least : b.most), origin);
  }
  if (!origin.has_64_bit_integer) return real(rounded, origin);
  // A timestamp keeps its last digits beside a real number.
  const Scalar is_finite = is_below(rounded, infinity);
  const Pair sum = exact();
  return {Kind::real, where(is_finite, sum.value, rounded),
          where(is_finite, sum.rest, rounded.number(0)), origin};
}

// Whether a remainder must move by the divisor, to get that one's sign.
Scalar has_other_sign(Scalar remainder, Scalar divisor) {
  if (divisor.constant() > 0.0) return is_negative(remainder);
  return where(remainder, apply(Op::unequal, is_negative(remainder), is_negative(divisor)),
               remainder.number(0));
}

Division divide_reals_down(const Quantity& a, const Quantity& b) {
  const Scalar x = real_part(a);
  const Scalar y = real_part(b);
  Scalar towards_zero = apply(Op::fmod, x, y);
  if (a.has_rest()) towards_zero = apply(Op::fmod, towards_zero + a.second, y);
  const Scalar moves = has_other_sign(towards_zero, y);
  const Scalar remainder = apply(Op::copysign, where(moves, towards_zero + y, towards_zero), y);
  const Scalar quotient = apply(Op::rint, (x - towards_zero) / y) - moves;
  const Origin origin = a.origin | b.origin;
  return {real(where(y, quotient, x / y), origin), real(remainder, origin)};
}

// The second estimate takes up what the first has lost by rounding.
std::pair<Pair, Pair> divide_pairs_down(Pair a, Pair b) {
  const Scalar coarse = apply(Op::rint, a.value / b.value);
  const Pair left = a + -(alone(coarse) * b);
  const Scalar fine = apply(Op::rint, left.value / b.value);
  const Pair remainder = left + -(alone(fine) * b);
  const Scalar moves = has_other_sign(remainder.value, b.value);
  return {exact_sum(coarse, fine - moves),
          remainder + Pair{moves * b.value, b.rest.is_zero() ? b.rest : moves * b.rest}};
}

Division divide_integers_down(const Quantity& a, const Quantity& b) {
  const bool may_be_by_zero = b.least <= 0 && b.most >= 0;
  const Origin origin = a.origin | b.origin | Origin{.may_fail = may_be_by_zero};
  hold_exactly(a.value, a.reach() + b.reach());
  const auto [quotient, remainder] = [&] {
    if (a.reach() + b.reach() >= exact_in_double) return divide_pairs_down(pair_of(a), pair_of(b));
    Scalar floor = apply(Op::floor, a.value / b.value);
    if (may_be_by_zero) floor = where(b.value, floor, floor.number(not_a_number));
    return std::pair(alone(floor), alone(a.value - floor * b.value));
  }();
  const Bound divisor = may_be_by_zero ? 1 : std::min(std::abs(b.least), std::abs(b.most));
  const Bound reach = std::ceil(a.reach() / divisor);
  // Far past 64 bits, a bound may have been rounded.
  const Bound gap = b.reach() < 0x1p64L ? 1 : 0;
  return {integer(quotient, a.least >= 0 && b.least >= 0 ? 0 : -reach, reach, origin),
          integer(remainder, std::min<Bound>(b.least + gap, 0), std::max<Bound>(b.most - gap, 0),
                  origin)};
}

Quantity picked(Scalar holds, const Quantity& a, const Quantity& b) {
  const Kind kind = std::max(a.kind, b.kind);
  const Origin origin = a.origin | b.origin;
  const Scalar value = kind <= Kind::integer ? where(holds, a.value, b.value)
                                             : where(holds, real_part(a), real_part(b));
  if (kind == Kind::complex)
    return complex(value, where(holds, a.imaginary(), b.imaginary()), origin);
  return of_kind(kind, {value, where(holds, a.second, b.second)}, std::min(a.least, b.least),
                 std::max(a.most, b.most), origin);
}

// The bits that both have. Those of a pair are taken 32 at a time.
Pair common_bits(const Quantity& a, const Quantity& b) {
  if (!a.has_rest() && !b.has_rest()) return alone(apply(Op::bit_and, a.value, b.value));
  const Quantity word = whole_number(a.value, 0x1p32);
  const Division x = divide_integers_down(a, word);
  const Division y = divide_integers_down(b, word);
  const Pair low = common_bits(x.remainder, y.remainder);
  if (x.quotient.value.is_zero() || y.quotient.value.is_zero()) return low;
  return common_bits(x.quotient, y.quotient) * pair_of(word) + low;
}

}  // namespace

Quantity truth(Scalar holds, Origin origin) {
  return {Kind::truth, holds, holds.number(0), origin, 0, 1};
}

Quantity real(Scalar value, Origin origin) { return {Kind::real, value, value.number(0), origin}; }

Quantity complex(Scalar real_part, Scalar imaginary_part, Origin origin) {
  return {Kind::complex, real_part, imaginary_part, origin};
}

Quantity whole_number(Scalar any, Bound value) {
  return integer({any.number(double(value)), any.number(double(value - double(value)))}, value,
                 value, {});
}

Quantity input_of(Dtype dtype, const std::function<Scalar(Dtype, u32)>& part) {
  return with_any_type(dtype, [&]<class T>(T /*number*/) {
    using Part = RealOf<T>;
    constexpr bool is_narrow = sizeof(Part) < 4 || is_same<Part, float>;
    constexpr bool is_long = is_integer<T> && sizeof(T) == 8;
    const Origin origin{is_narrow ? Width::float32 : Width::float64, is_long};
    const Scalar first = part(is_long ? Dtype::uint32 : headrace::dtype_of<Part>(), 0);
    first.draft->needs_doubles |= !is_narrow;
    if constexpr (is_complex<T>) {
      return complex(first, part(headrace::dtype_of<Part>(), sizeof(Part)), origin);
    } else if constexpr (is_integer<T>) {
      Pair value = alone(first);
      if (is_long) {
        const Scalar high = part(std::is_signed_v<T> ? Dtype::int32 : Dtype::uint32, 4);
        value = exact_sum(high * high.number(0x1p32), first);
      }
      return integer(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max(), origin);
    } else {
      return real(first, origin);
    }
  });
}

// A computed integer may be -0, which adding 0 mends.
Scalar real_part(const Quantity& a) {
  const bool is_computed = a.kind == Kind::integer && a.value.term().op != Op::operand;
  return is_computed ? a.value + a.value.number(0) : a.value;
}

void require_real(const Quantity& a) {
  if (a.kind == Kind::complex)
    throw Mistake{"cannot take a complex number", "take its abs, angle, real or imag"};
}

Scalar unless_failed(const Quantity& a, Scalar result) {
  return a.origin.may_fail ? where(is_number(a.value), result, a.value) : result;
}

Quantity add(const Quantity& a, const Quantity& b) { return sum_of(a, b, false); }
Quantity subtract(const Quantity& a, const Quantity& b) { return sum_of(a, b, true); }

Quantity negate(const Quantity& a) {
  if (a.kind == Kind::complex) return complex(-a.value, -a.second, a.origin);
  return of_kind(std::max(a.kind, Kind::integer), -pair_of(a), -a.most, -a.least, a.origin);
}

Quantity multiply(const Quantity& a, const Quantity& b) {
  const Origin origin = a.origin | b.origin;
  if (a.is_whole() && b.is_whole()) {
    auto [least, most] =
        std::minmax({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
    if (a.value.place == b.value.place) least = std::max<Bound>(least, 0);
    const bool is_long = a.reach() * b.reach() > exact_in_double;
    return integer(is_long ? pair_of(a) * pair_of(b) : alone(a.value * b.value), least, most,
                   origin);
  }
  const Scalar x = real_part(a);
  const Scalar y = real_part(b);
  if (a.kind == Kind::complex && b.kind == Kind::complex)
    return complex(x * y - a.second * b.second, x * b.second + a.second * y, origin);
  if (a.kind == Kind::complex) return complex(x * y, a.second * y, origin);
  return b.kind == Kind::complex ? complex(x * y, x * b.second, origin) : real(x * y, origin);
}

Quantity divide(const Quantity& a, const Quantity& b) {
  const Origin origin = a.origin | b.origin;
  const Scalar x = real_part(a);
  const Scalar y = real_part(b);
  if (b.kind != Kind::complex)
    return a.kind == Kind::complex ? complex(x / y, a.second / y, origin) : real(x / y, origin);
  // The divisor is scaled first, so that its square neither overflows nor vanishes.
  const Scalar scale = apply(Op::maximum, apply(Op::abs, y), apply(Op::abs, b.second));
  const Scalar u = y / scale;
  const Scalar v = b.second / scale;
  const Quantity turned = multiply(a, complex(u, -v, origin));
  return divide(turned, real(u * y + v * b.second, origin));
}

Quantity absolute(const Quantity& a) {
  if (a.kind == Kind::complex) return real(apply(Op::hypot, a.value, a.second), a.origin);
  const Pair magnitude{apply(Op::abs, a.value),
                       where(is_negative(a.value), (-pair_of(a)).rest, a.second)};
  return of_kind(a.kind, magnitude, std::max<Bound>({a.least, -a.most, 0}), a.reach(), a.origin);
}

Division divide_down(const Quantity& a, const Quantity& b) {
  require_real(a);
  require_real(b);
  return a.is_whole() && b.is_whole() ? divide_integers_down(a, b) : divide_reals_down(a, b);
}

Quantity compare(Op op, const Quantity& a, const Quantity& b) {
  if (op != Op::equal && op != Op::unequal) {
    require_real(a);
    require_real(b);
  }
  const bool is_complex = std::max(a.kind, b.kind) == Kind::complex;
  const Origin origin = a.origin | b.origin;
  // As in NumPy, a float32 equals the 0.1 that it was made from.
  const auto is_float32 = [](const Quantity& one, const Quantity& other) {
    return !one.is_whole() && one.origin.width == Width::float32 &&
           other.origin.width == Width::any;
  };
  const bool rounds = is_float32(a, b) || is_float32(b, a);
  // An integer must not meet a constant that float32 would round to a whole number.
  const auto is_near_whole = [](const Quantity& one) {
    const double number = one.value.constant().value_or(0);
    return std::abs(number) < exact_in_float && number != std::floor(number) &&
           float(number) == std::floor(float(number));
  };
  a.value.draft->needs_doubles |=
      (a.is_whole() && is_near_whole(b)) || (b.is_whole() && is_near_whole(a));
  const auto parts_of = [&](const Quantity& one) {
    const Scalar second = is_complex ? one.imaginary() : one.second;
    if (!rounds) return Pair{one.value, second};
    return Pair{apply(Op::to_float32, one.value), apply(Op::to_float32, one.imaginary())};
  };
  const Pair x = parts_of(a);
  const Pair y = parts_of(b);
  Scalar holds = apply(op, x.value, y.value);
  if (!x.rest.is_zero() || !y.rest.is_zero())
    holds = where(apply(Op::equal, x.value, y.value), apply(op, x.rest, y.rest), holds);
  return truth(unless_failed(a, unless_failed(b, holds)), origin);
}

Quantity is_true(const Quantity& a) {
  return a.kind == Kind::truth ? a : compare(Op::unequal, a, whole_number(a.value, 0));
}

Quantity choose(const Quantity& condition, const Quantity& a, const Quantity& b) {
  Quantity result = picked(is_true(condition).value, a, b);
  result.value = unless_failed(condition, result.value);
  result.origin = result.origin | condition.origin;
  return result;
}

Quantity extreme(Op op, const Quantity& a, const Quantity& b) {
  const bool is_least = op == Op::minimum;
  const Quantity second_wins = is_least ? compare(Op::less, b, a) : compare(Op::less, a, b);
  const auto bound = [&](Bound x, Bound y) { return is_least ? std::min(x, y) : std::max(x, y); };
  return of_kind(std::max(a.kind, b.kind),
                 {apply(op, a.value, b.value), where(second_wins.value, b.second, a.second)},
                 bound(a.least, b.least), bound(a.most, b.most), a.origin | b.origin);
}

Quantity combine_bits(BitOp op, const Quantity& a, const Quantity& b) {
  if (!a.is_whole() || !b.is_whole()) {
    throw Mistake{"needs integers or comparisons on both sides",
                  op == BitOp::one ? "write ** for a power"
                                   : "write and or or, or put brackets round each comparison"};
  }
  const Kind kind = std::max(a.kind, b.kind);
  const Origin origin = a.origin | b.origin;
  // The least power of two that is above both.
  const Bound top = std::ldexp(
      Bound{1}, std::ilogb(std::max<Bound>({-a.least - 1, a.most, -b.least - 1, b.most, 1})) + 1);
  const Bound least = a.least >= 0 && b.least >= 0 ? 0 : -top;
  hold_exactly(a.value, 4 * top);
  const Pair both = kind == Kind::truth ? alone(a.value * b.value) : common_bits(a, b);
  const Bound mask = std::min(a.least >= 0 ? a.most : top, b.least >= 0 ? b.most : top);
  const Quantity common =
      of_kind(kind, both, mask < top ? 0 : -top, std::min(mask, top - 1), origin);
  if (op == BitOp::both) return common;
  const Quantity only_b = subtract(b, common);
  const Quantity all = add(op == BitOp::either ? a : subtract(a, common), only_b);
  return all.is_whole()
             ? of_kind(kind, pair_of(all), least, kind == Kind::truth ? 1 : top - 1, all.origin)
             : all;
}

}  // namespace headrace::detail::model::formula
