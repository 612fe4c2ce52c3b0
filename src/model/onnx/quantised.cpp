// ONNX's quantised operators. Their integers are held as floating-point numbers, like all others.
#include "base/dtype_info.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

// A scale or a zero point, for all of `x`, for each place along an axis, or for each block along
// it.
Tensor spread(const NodeCall& call, u32 index, const Tensor& x, i64 axis) {
  const Tensor& given = call.input(index);
  if (given.size() == 1) return reshape(given, {});
  const u32 own = axis_in(axis, x.rank());
  const i64 block = call.integer("block_size", 0);
  if (block <= 0) return given.rank() == 1 ? along_axis(given, own, x.rank()) : given;
  Dims places = counting(x.shape[own]);
  for (i64& place : places) place /= block;
  return take(given, axis_in(own, given.rank()), integer_list(call.build, places));
}

Tensor less_zero_point(const NodeCall& call, u32 index, u32 zero_point, i64 axis) {
  const Tensor x = labelled(call.input(index), Dtype::int32);
  return call.has_input(zero_point) ? x - spread(call, zero_point, x, axis) : x;
}

Tensor quantised(const Tensor& steps, const Argument& zero_point, Dtype type) {
  require(size_of(type) <= 2 && type != Dtype::float16, "quantises to a type that Headrace lacks");
  const auto [least, most] = range_of(type);
  return labelled(clip(compute(Op::rint, {steps}) + zero_point, least, most), type);
}

Tensor quantise(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const i64 axis = call.integer("axis", 1);
  const i64 wanted = call.integer("output_dtype", 0);
  require(wanted <= 5 && !(call.has_input(2) && call.input(2).is_narrow),
          "quantises to fewer than 8 bits, or to floats");
  const Dtype type =
      call.has_input(2) ? call.input(2).type : type_numbered(wanted).value_or(Dtype::uint8);
  return quantised(labelled(x, Dtype::float32) / spread(call, 1, x, axis),
                   call.has_input(2) ? Argument(spread(call, 2, x, axis)) : 0, type);
}

Tensor dequantise(const NodeCall& call) {
  const i64 axis = call.integer("axis", 1);
  const Dtype type = type_numbered(call.integer("output_dtype", 0)).value_or(call.input(1).type);
  return labelled(less_zero_point(call, 0, 2, axis), type) * spread(call, 1, call.input(0), axis);
}

Tensors quantise_dynamically(const Tensor& x) {
  const auto extreme = [&](Op op) { return compute(op, {x.builder->reduce(op, x, x.rank()), 0}); };
  const Tensor least = extreme(Op::minimum);
  const Tensor width = extreme(Op::maximum) - least;
  const Tensor scale = where(compute(Op::equal, {width, 0}), 1, width / 255);
  const Tensor zero_point = quantised(0 - least / scale, 0, Dtype::uint8);
  return {quantised(x / scale, zero_point, Dtype::uint8), scale, zero_point};
}

// The inputs are x, its scale and zero point, the same for the weights, and those two of the
// result.
Tensor requantised(const NodeCall& call, const Tensor& sums, i64 row_axis, i64 weights_axis) {
  const Tensor real = labelled(sums, Dtype::float32);
  const auto scale = [&](u32 index, i64 axis) {
    return labelled(spread(call, index, real, axis), Dtype::float32);
  };
  return quantised(real * (scale(1, row_axis) * scale(4, weights_axis) / scale(6, row_axis)),
                   spread(call, 7, real, row_axis), call.input(7).type);
}

// ONNX Runtime's quantiser writes these operators of its own. Each input is followed by its scale
// and its zero point.

Tensor dequantised(const NodeCall& call, u32 index, i64 axis = -1) {
  return labelled(less_zero_point(call, index, index + 2, axis), Dtype::float32) *
         spread(call, index + 1, call.input(index), axis);
}

Tensor quantised_by(const NodeCall& call, const Tensor& y, u32 scale, Dtype usual) {
  const bool has_zero_point = call.has_input(scale + 1);
  return quantised(y / reshape(call.input(scale), {}),
                   has_zero_point ? Argument(reshape(call.input(scale + 1), {})) : 0,
                   has_zero_point ? call.input(scale + 1).type : usual);
}

// `plain` on the real numbers of the inputs from `first` up to `limit`, after any inputs `before`.
// The result's scale is input number `scale`.
Tensor through_reals(const NodeCall& call, const Operator& plain, u32 first, u32 limit, u32 scale,
                     const Tensors& before = {}) {
  require(call.integer("channels_last", 0) == 0, "has its channels last");
  NodeCall real = call;
  real.opset = call.integer("opset", 13);
  real.inputs.assign(before.begin(), before.end());
  for (u32 index = first; index < limit; index += 3)
    real.inputs.emplace_back(dequantised(call, index));
  return quantised_by(call, plain(real)[0], scale, call.input(first).type);
}

Tensor quantised_gemm(const NodeCall& call) {
  const auto matrix = [&](u32 index, const char* transposed) {
    const bool is_transposed = call.integer(transposed, 0) != 0;
    return transpose(less_zero_point(call, index, index + 2, is_transposed ? 0 : 1),
                     is_transposed ? Dims{1, 0} : Dims{0, 1});
  };
  Tensor sums = matrix_product(matrix(0, "transA"), matrix(3, "transB"));
  if (call.has_input(6)) sums = sums + call.input(6);
  Tensor y = labelled(sums, Dtype::float32) *
             (call.real("alpha", 1) * call.input(1) * spread(call, 4, sums, 1));
  return call.has_input(7) ? quantised_by(call, y, 7, call.input(0).type) : y;
}

void add_onnx_runtime_s(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const std::string& name, const auto& output) {
    operators["com.microsoft." + name] = single(output);
  };
  const std::map<std::string, u32> arities{
      {"Add", 2},     {"Mul", 2},         {"Sigmoid", 1},          {"LeakyRelu", 1},
      {"Softmax", 1}, {"AveragePool", 1}, {"GlobalAveragePool", 1}};
  for (const auto& [name, arity] : arities) {
    add("QLinear" + name, [plain = operators.at(name), limit = 3 * arity](Call call) {
      return through_reals(call, plain, 0, limit, limit);
    });
  }
  add("QLinearConcat", [plain = operators.at("Concat")](Call call) {
    return through_reals(call, plain, 2, u32(call.inputs.size()), 0);
  });
  add("QLinearWhere", [plain = operators.at("Where")](Call call) {
    return through_reals(call, plain, 1, 7, 7, {call.input(0)});
  });
  add("QGemm", quantised_gemm);
}

}  // namespace

Tensor rounded_to_bytes(const Tensor& x) {
  const Tensors parts = quantise_dynamically(x);
  return (labelled(parts[0], x.type) - parts[2]) * parts[1];
}

void add_quantised(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const char* name, auto output) { operators[name] = single(output); };
  add_onnx_runtime_s(operators);
  add("QuantizeLinear", quantise);
  add("DequantizeLinear", dequantise);
  operators["DynamicQuantizeLinear"] = [](Call call) {
    return quantise_dynamically(call.input(0));
  };
  add("MatMulInteger", [](Call call) {
    return matrix_product(less_zero_point(call, 0, 2, -2), less_zero_point(call, 1, 3, -1));
  });
  add("ConvInteger", [](Call call) {
    return convolve(call, less_zero_point(call, 0, 2, 1), less_zero_point(call, 1, 3, 0));
  });
  add("QLinearMatMul", [](Call call) {
    return requantised(
        call, matrix_product(less_zero_point(call, 0, 2, -2), less_zero_point(call, 3, 5, -1)), -2,
        -1);
  });
  add("QLinearConv", [](Call call) {
    const Tensor sums =
        convolve(call, less_zero_point(call, 0, 2, 1), less_zero_point(call, 3, 5, 0));
    return requantised(
        call, call.has_input(8) ? sums + along_axis(call.input(8), 1, sums.rank()) : sums, 1, 1);
  });
}

}  // namespace headrace::detail::model
