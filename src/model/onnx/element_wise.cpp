// ONNX's arithmetic, comparisons, casts and activation functions.
#include <limits>
#include <numbers>
#include <utility>

#include "base/dtype_info.hpp"
#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

struct Activation {
  const char* name;
  std::optional<double> alpha;  // these two are the defaults, if it has such a parameter
  std::optional<double> beta;
  Tensor (*of)(const Tensor& x, double alpha, double beta);
};

Tensor rectified(const Tensor& x) { return compute(Op::maximum, {x, 0}); }

Tensor softplus(const Tensor& x) {
  return rectified(x) + compute(Op::log1p, {compute(Op::exp, {0 - compute(Op::abs, {x})})});
}

Tensor elu(const Tensor& x, double alpha) {
  return where(less_than(x, 0), alpha * compute(Op::expm1, {x}), x);
}

const std::vector<Activation>& activations() {
  using T = const Tensor&;
  static const std::vector<Activation> all{
      {"Relu", {}, {}, [](T x, double, double) { return rectified(x); }},
      {"Tanh", {}, {}, [](T x, double, double) { return compute(Op::tanh, {x}); }},
      {"Sigmoid", {}, {}, [](T x, double, double) { return compute(Op::sigmoid, {x}); }},
      {"Softplus", {}, {}, [](T x, double, double) { return softplus(x); }},
      {"Softsign", {}, {}, [](T x, double, double) { return x / (1 + compute(Op::abs, {x})); }},
      {"Mish", {}, {}, [](T x, double, double) { return x * compute(Op::tanh, {softplus(x)}); }},
      {"HardSwish",
       {},
       {},
       [](T x, double, double) { return x * clip(x * (1.0 / 6) + 0.5, 0, 1); }},
      {"Swish", 1, {}, [](T x, double a, double) { return x * compute(Op::sigmoid, {a * x}); }},
      {"LeakyRelu",
       0.01,
       {},
       [](T x, double a, double) { return where(less_than(x, 0), a * x, x); }},
      {"ThresholdedRelu",
       1,
       {},
       [](T x, double a, double) { return where(less_than(a, x), x, 0); }},
      {"Elu", 1, {}, [](T x, double a, double) { return elu(x, a); }},
      {"Celu", 1, {}, [](T x, double a, double) { return a * elu(x / a, 1); }},
      {"HardSigmoid", 0.2, 0.5, [](T x, double a, double b) { return clip(a * x + b, 0, 1); }},
      {"Affine", 1, 0, [](T x, double a, double b) { return a * x + b; }},
      {"ScaledTanh", 1, 1, [](T x, double a, double b) { return a * compute(Op::tanh, {b * x}); }}};
  return all;
}

// An integer of up to 16 bits wraps. A wider one is taken never to overflow.
Tensor wrapped(const Tensor& x, Dtype type) {
  if (type == Dtype::float16 || size_of(type) > 2) return labelled(x, type);
  const auto [least, most] = range_of(type);
  const double count = most - least + 1;
  return labelled(x - count * compute(Op::floor, {(x - least) * (1 / count)}), type);
}

Tensor wrapped(const Tensor& x) { return wrapped(x, x.type); }

Tensor whole_if_integer(const Tensor& x) { return holds_integers(x) ? compute(Op::trunc, {x}) : x; }

Tensor cast(const Tensor& x, Dtype type) {
  Tensor same = labelled(x, type);
  if (type == x.type) return same;
  if (type == Dtype::float16) return compute(Op::to_float16, {same});
  if (type == Dtype::float64) return same * 1;
  if (type == Dtype::float32) return size_of(x.type) < 4 ? same : compute(Op::to_float32, {same});
  if (holds_integers(x)) return wrapped(x, type);
  Tensor whole = wrapped(compute(Op::trunc, {x}), type);
  // However large it is, the whole part of a float is exact.
  if (!x.builder->is_constant(whole)) whole.bound = greatest_exact_integer;
  return labelled(whole, type);
}

Tensor truth_of(const Tensor& x) { return compute(Op::unequal, {x, 0}); }

Tensor cast_node(const NodeCall& call) {
  const i64 to = call.integer("to");
  if (to == onnx_bool) return truth_of(call.input(0));
  const std::optional<Dtype> type = to < onnx_bfloat16 ? type_numbered(to) : std::nullopt;
  if (!type) throw ModelError("casts to ONNX's type " + number_text(to) + ", which Headrace lacks");
  return cast(call.input(0), *type);
}

Tensor power(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& exponent = call.input(1);
  if (exponent.size() == 1 && exponent.rank() <= x.rank() && call.build.is_constant(exponent)) {
    const double known = call.known(1)[0];
    if (known == 2) return x * x;
    if (known == 3) return x * x * x;
    if (known == 0.5) return whole_if_integer(compute(Op::sqrt, {x}));
  }
  const Tensor result = compute(Op::pow, {x, exponent});
  // A GPU's power of two integers may fall just short of the whole number.
  return holds_integers(x) && holds_integers(exponent)
             ? where(less_than(exponent, 0), whole_if_integer(result), compute(Op::rint, {result}))
             : whole_if_integer(result);
}

Tensor modulo(const NodeCall& call) {
  const Tensor& divisor = call.input(1);
  Tensor rest = compute(Op::fmod, {call.input(0), divisor});
  return call.integer("fmod", 0) != 0
             ? rest
             : where(less_than(rest * compute(Op::copysign, {1, divisor}), 0), rest + divisor,
                     rest);
}

Tensor clip_node(const NodeCall& call) {
  Tensor x = call.input(0);
  for (const auto& [op, name, index] :
       {std::tuple(Op::maximum, "min", 1U), std::tuple(Op::minimum, "max", 2U)}) {
    if (call.has(name)) x = compute(op, {x, call.real(name)});
    if (call.has_input(index)) x = compute(op, {x, reshape(call.input(index), {})});
  }
  return x;
}

Tensor gelu(const NodeCall& call) {
  const Tensor& x = call.input(0);
  if (call.text("approximate", "none") != "tanh")
    return 0.5 * x * (1 + compute(Op::erf, {x * (1 / std::numbers::sqrt2)}));
  return 0.5 * x *
         (1 + compute(Op::tanh, {std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)}));
}

Tensor of_all(Op op, const NodeCall& call) {
  Tensor result = call.input(0);
  for (u32 i = 1; i < call.inputs.size(); ++i) result = compute(op, {result, call.input(i)});
  return result;
}

}  // namespace

Tensor activate(const std::string& name, const Tensor& x, std::span<const double>& alphas,
                std::span<const double>& betas) {
  const auto next = [](std::optional<double> usual, std::span<const double>& given) {
    if (!usual || given.empty()) return usual.value_or(0);
    return std::exchange(given, given.subspan(1))[0];
  };
  for (const Activation& activation : activations()) {
    if (in_lower_case(activation.name) == in_lower_case(name))
      return activation.of(x, next(activation.alpha, alphas), next(activation.beta, betas));
  }
  throw ModelError("has the unknown activation " + in_quotes(name));
}

void add_element_wise(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const char* name, auto output) { operators[name] = single(output); };
  const std::map<const char*, Op> plain{{"Abs", Op::abs},     {"Neg", Op::negate},
                                        {"Floor", Op::floor}, {"Ceil", Op::ceil},
                                        {"Round", Op::rint},  {"Sqrt", Op::sqrt},
                                        {"Expm1", Op::expm1}, {"Log1p", Op::log1p},
                                        {"Exp", Op::exp},     {"Log", Op::log},
                                        {"Erf", Op::erf},     {"Erfc", Op::erfc},
                                        {"Sin", Op::sin},     {"Cos", Op::cos},
                                        {"Tan", Op::tan},     {"Asin", Op::asin},
                                        {"Acos", Op::acos},   {"Atan", Op::atan},
                                        {"Sinh", Op::sinh},   {"Cosh", Op::cosh},
                                        {"Asinh", Op::asinh}, {"Acosh", Op::acosh},
                                        {"Atanh", Op::atanh}, {"Less", Op::less},
                                        {"Equal", Op::equal}, {"LessOrEqual", Op::less_or_equal},
                                        {"And", Op::minimum}, {"Or", Op::maximum},
                                        {"Xor", Op::unequal}, {"Where", Op::where}};
  for (const auto& [name, op] : plain) {
    add(name, [op = op](Call call) {
      std::vector<Argument> arguments;
      for (u32 i = 0; i < op_info(op).arity; ++i) arguments.emplace_back(call.input(i));
      return compute(op, arguments);
    });
  }
  for (const Activation& activation : activations()) {
    add(activation.name, [&activation](Call call) {
      return activation.of(call.input(0), call.real("alpha", activation.alpha.value_or(0)),
                           call.real("beta", activation.beta.value_or(0)));
    });
  }
  add("Add", [](Call call) { return wrapped(call.input(0) + call.input(1)); });
  add("Sub", [](Call call) { return wrapped(call.input(0) - call.input(1)); });
  add("Mul", [](Call call) { return wrapped(call.input(0) * call.input(1)); });
  add("Div", [](Call call) { return whole_if_integer(call.input(0) / call.input(1)); });
  add("Pow", power);
  add("Mod", modulo);
  add("Reciprocal", [](Call call) { return 1 / call.input(0); });
  add("Sum", [](Call call) { return of_all(Op::add, call); });
  add("Mean", [](Call call) { return of_all(Op::add, call) / double(call.inputs.size()); });
  add("Min", [](Call call) { return of_all(Op::minimum, call); });
  add("Max", [](Call call) { return of_all(Op::maximum, call); });
  add("Greater", [](Call call) { return less_than(call.input(1), call.input(0)); });
  add("GreaterOrEqual",
      [](Call call) { return compute(Op::less_or_equal, {call.input(1), call.input(0)}); });
  add("Not", [](Call call) { return compute(Op::equal, {call.input(0), 0}); });
  add("IsNaN", [](Call call) { return compute(Op::unequal, {call.input(0), call.input(0)}); });
  add("IsInf", [](Call call) {
    const auto is = [&](const char* name, double sign) {
      return compute(Op::equal, {call.input(0), sign * std::numeric_limits<double>::infinity()}) *
             double(call.integer(name, 1));
    };
    return truth_of(is("detect_positive", 1) + is("detect_negative", -1));
  });
  add("Sign", [](Call call) {
    const Tensor& x = call.input(0);
    return where(less_than(0, x), 1, where(less_than(x, 0), -1, x));
  });
  add("Clip", clip_node);
  add("Cast", cast_node);
  add("CastLike", [](Call call) {
    return call.input(1).is_truth ? truth_of(call.input(0))
                                  : cast(call.input(0), call.input(1).type);
  });
  add("Gelu", gelu);
  add("com.microsoft.Gelu", gelu);
  add("Selu", [](Call call) {
    return call.real("gamma", 1.0507009873554805) *
           elu(call.input(0), call.real("alpha", 1.6732632423543772));
  });
  add("PRelu", [](Call call) {
    return where(less_than(call.input(0), 0), call.input(0) * call.input(1), call.input(0));
  });
  add("Shrink", [](Call call) {
    const Tensor& x = call.input(0);
    return where(less_than(call.real("lambd", 0.5), compute(Op::abs, {x})),
                 x - call.real("bias", 0) * compute(Op::copysign, {1, x}), 0);
  });
}

}  // namespace headrace::detail::model
