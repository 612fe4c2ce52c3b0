// The one table of a formula's operators and functions, with those that are built from others.
#include "model/formula/functions.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "base/text.hpp"
#include "model/formula/syntax.hpp"

namespace headrace::detail::model::formula {
namespace {

using Arguments = const std::vector<Quantity>&;

Quantity number_like(const Quantity& any, Bound value) { return whole_number(any.value, value); }
Quantity is_below_zero(const Quantity& a) { return compare(Op::less, a, number_like(a, 0)); }
Quantity is_false(const Quantity& a) { return compare(Op::equal, a, number_like(a, 0)); }

Quantity of_real(Op op, const Quantity& a) {
  require_real(a);
  return real(apply(op, real_part(a)), a.origin);
}

Quantity angle_of(const Quantity& a) {
  return real(apply(Op::atan2, a.imaginary(), real_part(a)), a.origin);
}

Quantity exp_of(const Quantity& a) {
  const Scalar size = apply(Op::exp, a.value);
  if (a.kind != Kind::complex) return real(size, a.origin);
  return complex(size * apply(Op::cos, a.second), size * apply(Op::sin, a.second), a.origin);
}

Quantity log_of(const Quantity& a) {
  if (a.kind != Kind::complex) return of_real(Op::log, a);
  return complex(apply(Op::log, absolute(a).value), angle_of(a).value, a.origin);
}

// The larger part comes from a sum, which cannot cancel, and the other from that.
Quantity sqrt_of(const Quantity& a) {
  if (a.kind != Kind::complex) return of_real(Op::sqrt, a);
  const Scalar half = a.value.number(0.5);
  const Scalar larger = apply(Op::sqrt, absolute(a).value * half + apply(Op::abs, a.value) * half);
  const Scalar smaller = where(larger, apply(Op::abs, a.second) * half / larger, larger);
  const Scalar is_left = is_negative(a.value);
  return complex(where(is_left, smaller, larger),
                 apply(Op::copysign, where(is_left, larger, smaller), a.second), a.origin);
}

Quantity sin_or_cos(Op op, const Quantity& a) {
  if (a.kind != Kind::complex) return of_real(op, a);
  const Scalar slope = op == Op::sin ? apply(Op::cos, a.value) : -apply(Op::sin, a.value);
  return complex(apply(op, a.value) * apply(Op::cosh, a.second), slope * apply(Op::sinh, a.second),
                 a.origin);
}

Quantity repeated_product(const Quantity& a, u32 times) {
  if (times == 1) return a;
  const Quantity root = repeated_product(a, times / 2);
  return times % 2 == 0 ? multiply(root, root) : multiply(multiply(root, root), a);
}

Quantity power_of(const Quantity& a, const Quantity& b) {
  const Origin origin = a.origin | b.origin;
  const bool is_whole = a.is_whole() && b.is_whole();
  const bool is_complex = std::max(a.kind, b.kind) == Kind::complex;
  const Quantity one = is_whole ? number_like(a, 1) : real(a.value.number(1), origin);
  if (const std::optional<double> n = b.value.constant(); n && b.kind != Kind::complex) {
    // Each product of reals rounds, so only a few are as good as `pow`.
    const double most = is_whole || is_complex ? 128 : 8;
    if (*n == 0) return is_complex ? complex(one.value, one.second, origin) : one;
    if (*n == 0.5) return sqrt_of(a);
    if (*n > 0 && *n <= most && *n == std::floor(*n))
      return repeated_product(multiply(one, a), u32(*n));
    if (*n == -1 || *n == -2) return divide(one, repeated_product(a, u32(-*n)));
  }
  if (is_complex) {
    const Quantity base = complex(real_part(a), a.imaginary(), origin);
    return choose(base, exp_of(multiply(b, log_of(base))), is_false(b));
  }
  const Scalar result = apply(Op::pow, real_part(a), b.value);
  if (!is_whole || b.most < 0 || result.constant()) return real(result, origin);
  // A GPU's `pow` may miss a whole number by its last bit.
  result.draft->needs_doubles = true;
  return real(where(is_negative(b.value), result, apply(Op::rint, result)),
              origin | Origin{Width::float64});
}

// The remainder with the sign of `a`.
Quantity fmod_of(const Quantity& a, const Quantity& b) {
  require_real(a);
  require_real(b);
  if (!a.has_rest() && !(a.is_whole() && b.is_whole()))
    return real(apply(Op::fmod, real_part(a), b.value), a.origin | b.origin);
  const Quantity size = divide_down(absolute(a), absolute(b)).remainder;
  return choose(is_below_zero(a), negate(size), size);
}

// What a shift multiplies or divides by.
Quantity shift_factor(const Quantity& a, const Quantity& bits) {
  if (!a.is_whole()) throw Mistake{"can shift only an integer", "multiply or divide instead"};
  const double count = bits.value.constant().value_or(-1);
  if (!bits.is_whole() || !(count >= 0 && count <= 64))
    throw Mistake{"can shift only by a constant from 0 to 64", "multiply by 2**n instead"};
  return number_like(a, std::ldexp(Bound{1}, int(count)));
}

Quantity inverted(const Quantity& a) {
  if (!a.is_whole()) throw Mistake{"needs an integer or a comparison", "write not"};
  return a.kind == Kind::truth ? is_false(a) : subtract(number_like(a, -1), a);
}

// A timestamp plus a real has its fraction in the rest, which a sum would keep.
Quantity rounded(Op op, const Quantity& a) {
  if (a.is_whole()) return a;
  if (!a.has_rest()) return of_real(op, a);
  const Quantity one = number_like(a, 1);
  const Quantity fraction = divide_down(a, one).remainder;
  const Quantity floor = subtract(a, fraction);
  const Quantity ceiling = add(floor, is_true(fraction));
  if (op == Op::floor || op == Op::ceil) return op == Op::floor ? floor : ceiling;
  if (op == Op::trunc) return choose(is_below_zero(a), ceiling, floor);
  const Quantity past_even = divide_down(a, number_like(a, 2)).remainder;
  return add(subtract(a, past_even), of_real(op, past_even));
}

Quantity sign_of(const Quantity& a) {
  const Quantity sign = subtract(compare(Op::less, number_like(a, 0), a), is_below_zero(a));
  return a.is_whole() ? sign : real(where(is_number(a.value), sign.value, a.value), a.origin);
}

// Whether either part passes the test.
Quantity has_part(const Quantity& a, Scalar (*test)(Scalar)) {
  const Scalar holds = test(a.value);
  return truth(a.kind == Kind::complex ? where(holds, holds, test(a.second)) : holds, a.origin);
}

Quantity is_nan_of(const Quantity& a) {
  return has_part(a, [](Scalar x) { return apply(Op::unequal, x, x); });
}

struct Function {
  u32 least;  // arguments
  u32 most;
  std::function<Quantity(Arguments)> call;
};

Function of_one(const std::function<Quantity(const Quantity&)>& call) {
  return {1, 1, [=](Arguments x) { return call(x[0]); }};
}

Function of_two(const std::function<Quantity(const Quantity&, const Quantity&)>& call) {
  return {2, 2, [=](Arguments x) { return call(x[0], x[1]); }};
}

using Functions = std::map<std::string, Function, std::less<>>;

void add_operators(Functions& all) {
  const auto add_or_sign = [](Arguments x) {
    return x.size() == 2 ? add(x[0], x[1]) : multiply(x[0], number_like(x[0], 1));
  };
  all["+"] = {1, 2, add_or_sign};
  all["-"] = {1, 2,
              [](Arguments x) { return x.size() == 2 ? subtract(x[0], x[1]) : negate(x[0]); }};
  all["*"] = of_two(multiply);
  all["/"] = of_two(divide);
  all["//"] = of_two([](auto& a, auto& b) { return divide_down(a, b).quotient; });
  all["%"] = of_two([](auto& a, auto& b) { return divide_down(a, b).remainder; });
  all["**"] = of_two(power_of);
  for (const auto& [symbol, op] : {std::pair("<", Op::less), std::pair("<=", Op::less_or_equal),
                                   std::pair("==", Op::equal), std::pair("!=", Op::unequal)}) {
    all[symbol] = of_two(std::bind_front(compare, op));
  }
  all[">"] = of_two([](auto& a, auto& b) { return compare(Op::less, b, a); });
  all[">="] = of_two([](auto& a, auto& b) { return compare(Op::less_or_equal, b, a); });
  all["and"] = of_two([](auto& a, auto& b) { return choose(a, b, a); });
  all["or"] = of_two([](auto& a, auto& b) { return choose(a, a, b); });
  all["not"] = of_one(is_false);
  all["&"] = of_two(std::bind_front(combine_bits, BitOp::both));
  all["|"] = of_two(std::bind_front(combine_bits, BitOp::either));
  all["^"] = of_two(std::bind_front(combine_bits, BitOp::one));
  all["~"] = of_one(inverted);
  all["<<"] = of_two([](auto& a, auto& b) { return multiply(a, shift_factor(a, b)); });
  all[">>"] = of_two([](auto& a, auto& b) { return divide_down(a, shift_factor(a, b)).quotient; });
}

void add_choices(Functions& all) {
  all["where"] = {3, 3, [](Arguments x) { return choose(x[0], x[1], x[2]); }};
  all["clip"] = {3, 3, [](Arguments x) {
                   return extreme(Op::minimum, extreme(Op::maximum, x[0], x[1]), x[2]);
                 }};
  for (const Op op : {Op::minimum, Op::maximum}) {
    const std::string name(op_info(op).name);
    all[name] = all[name.substr(0, 3)] = {2, max_characters, [op](Arguments x) {
                                            Quantity result = x[0];
                                            for (const Quantity& next : std::span(x).subspan(1))
                                              result = extreme(op, result, next);
                                            return result;
                                          }};
    all["f" + name.substr(0, 3)] = of_two([op](auto& a, auto& b) {
      return choose(is_nan_of(a), b, choose(is_nan_of(b), a, extreme(op, a, b)));
    });
  }
  all["sign"] = of_one(sign_of);
  all["isnan"] = of_one(is_nan_of);
  all["isinf"] = of_one([](auto& a) {
    return has_part(
        a, [](Scalar x) { return apply(Op::equal, apply(Op::abs, x), x.number(infinity)); });
  });
  all["isfinite"] = of_one([](auto& a) {
    return is_false(has_part(a, [](Scalar x) { return x.number(1) - is_below(x, infinity); }));
  });
}

void add_mathematics(Functions& all) {
  using enum Op;
  for (const Op op : {cbrt, expm1, log1p, log2, log10, sigmoid, tanh, erf, erfc, tan, asin, acos,
                      atan, sinh, cosh, asinh, acosh, atanh})
    all[std::string(op_info(op).name)] = of_one(std::bind_front(of_real, op));
  for (const Op op : {floor, ceil, trunc, rint})
    all[std::string(op_info(op).name)] = of_one(std::bind_front(rounded, op));
  for (const Op op : {sin, cos})
    all[std::string(op_info(op).name)] = of_one(std::bind_front(sin_or_cos, op));
  for (const Op op : {atan2, hypot, copysign}) {
    all[std::string(op_info(op).name)] = of_two([op](auto& a, auto& b) {
      require_real(a);
      require_real(b);
      return real(apply(op, real_part(a), real_part(b)), a.origin | b.origin);
    });
  }
  for (const std::string name : {"sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"})
    all["arc" + name] = all.at("a" + name);
  all["round"] = all.at("rint");
  all["abs"] = all["fabs"] = of_one(absolute);
  all["sqrt"] = of_one(sqrt_of);
  all["exp"] = of_one(exp_of);
  all["exp2"] = of_one([](auto& a) { return power_of(real(a.value.number(2), {}), a); });
  all["log"] = of_one(log_of);
  all["pow"] = of_two(power_of);
  all["fmod"] = of_two(fmod_of);
  all["float"] = of_one([](auto& a) {
    require_real(a);
    return real(real_part(a), a.origin);
  });
}

void add_complex_parts(Functions& all) {
  all["angle"] = of_one(angle_of);
  all["real"] =
      of_one([](auto& a) { return a.kind == Kind::complex ? real(a.value, a.origin) : a; });
  all["imag"] = of_one([](auto& a) { return real(a.imaginary(), a.origin); });
  all["conj"] = of_one(
      [](auto& a) { return a.kind == Kind::complex ? complex(a.value, -a.second, a.origin) : a; });
}

const Functions& functions() {
  static const Functions table = [] {
    Functions all;
    for (const auto add_family : {add_operators, add_choices, add_mathematics, add_complex_parts})
      add_family(all);
    return all;
  }();
  return table;
}

[[noreturn]] void refuse_function(const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [known, function] : functions()) {
    if (is_name(known)) names.push_back(known);
  }
  const std::string nearest = suggestion(name.substr(name.rfind('.') + 1), names);
  throw Mistake{"has no function " + in_quotes(name),
                nearest.empty() ? "there are " + joined(names, ", ") : nearest};
}

constexpr std::array<std::pair<std::string_view, double>, 6> constants{{{"pi", std::numbers::pi},
                                                                        {"e", std::numbers::e},
                                                                        {"inf", infinity},
                                                                        {"nan", not_a_number},
                                                                        {"True", 1},
                                                                        {"False", 0}}};

}  // namespace

Quantity call_function(const std::string& name, const std::vector<Quantity>& arguments) {
  const auto found = functions().find(name);
  if (found == functions().end()) refuse_function(name);
  const auto& [least, most, call] = found->second;
  if (arguments.size() >= least && arguments.size() <= most) return call(arguments);
  throw Mistake{"gives " + name + " " + counted(arguments.size(), "argument"),
                "it takes " + number_text(least) + (most > least ? " or more" : "")};
}

std::optional<Quantity> constant_named(std::string_view name, Scalar any) {
  for (const auto& [known, value] : constants) {
    if (known != name) continue;
    return value == 0 || value == 1 ? truth(any.number(value), {}) : real(any.number(value), {});
  }
  return std::nullopt;
}

std::vector<std::string> constant_names() {
  std::vector<std::string> names;
  for (const auto& [name, value] : constants) names.emplace_back(name);
  return names;
}

}  // namespace headrace::detail::model::formula
