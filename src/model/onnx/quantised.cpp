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

Tensors quantise_dynamically(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const auto extreme = [&](Op op) { return compute(op, {call.build.reduce(op, x, x.rank()), 0}); };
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

}  // namespace

void add_quantised(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const char* name, auto output) { operators[name] = single(output); };
  add("QuantizeLinear", quantise);
  add("DequantizeLinear", dequantise);
  operators["DynamicQuantizeLinear"] = quantise_dynamically;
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
