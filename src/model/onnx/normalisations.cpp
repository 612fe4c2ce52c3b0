// ONNX's normalisations.
#include <algorithm>

#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

Dims axes_from(u32 first, u32 rank) {
  const Dims axes = counting(rank);
  return {axes.begin() + std::min(first, rank), axes.end()};
}

Tensor inverse_deviation(const NodeCall& call, const Tensor& variance) {
  return 1 / compute(Op::sqrt, {variance + call.real("epsilon", 1e-5)});
}

// Also gives the mean, and the inverse of the deviation.
Tensors standardised(const NodeCall& call, const Tensor& x, u32 first_axis) {
  const Dims axes = axes_from(first_axis, x.rank());
  const Tensor mean = mean_over(x, axes);
  const Tensor centred = x - mean;
  const Tensor factor = inverse_deviation(call, mean_over(centred * centred, axes));
  return {(x - mean) * factor, mean, factor};
}

// An input that has a value for each channel.
Tensor by_channel(const NodeCall& call, u32 index, u32 rank) {
  return call.input(index).rank() > 1 ? call.input(index)
                                      : along_axis(call.input(index), std::min(1U, rank - 1), rank);
}

// The four inputs fold into one factor and one offset.
Tensor batch_normalisation(const NodeCall& call) {
  require(call.integer("training_mode", 0) == 0,
          "is in training mode; export the model for inference");
  const Tensor& x = call.input(0);
  const auto input = [&](u32 index) {
    return labelled(by_channel(call, index, x.rank()),
                    x.type == Dtype::float16 ? Dtype::float32 : x.type);
  };
  const Tensor factor = input(1) * inverse_deviation(call, input(4));
  return x * factor + (input(2) - input(3) * factor);
}

Tensor instance_normalisation(const NodeCall& call) {
  const Tensor& x = call.input(0);
  return standardised(call, x, 2)[0] * by_channel(call, 1, x.rank()) +
         by_channel(call, 2, x.rank());
}

// Opset 18 has a scale for each group, and later ones for each channel.
Tensor group_normalisation(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const i64 groups = call.integer("num_groups");
  require(x.rank() >= 2 && groups > 0, "needs channels, and groups of them");
  Dims shape = x.shape;
  shape[1] /= groups;
  shape.insert(shape.begin() + 1, groups);
  const auto factors = [&](u32 index) {
    Dims own(shape.size(), 1);
    own[1] = groups;
    own[2] = i64(call.input(index).size()) / groups;
    return reshape(call.input(index), own);
  };
  return reshape(standardised(call, reshape(x, shape), 2)[0] * factors(1) + factors(2), x.shape);
}

Tensors layer_normalisation(const NodeCall& call) {
  const Tensor& x = call.input(0);
  Tensors outputs = standardised(call, x, axis_in(call.integer("axis", -1), x.rank()));
  outputs[0] = outputs[0] * call.input(1);
  if (call.has_input(2)) outputs[0] = outputs[0] + call.input(2);
  outputs[1].type = outputs[2].type = Dtype::float32;
  return outputs;
}

Tensor root_mean_square(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Dims axes = axes_from(axis_in(call.integer("axis", -1), x.rank()), x.rank());
  return x * inverse_deviation(call, mean_over(x * x, axes)) * call.input(1);
}

Tensor mean_and_variance(const NodeCall& call) {
  Dims axes = call.integers("axes", Dims{0, 2, 3});
  if (axes.empty()) axes = counting(call.input(0).rank());
  const Tensor centred = call.input(0) - mean_over(call.input(0), axes);
  return centred /
         (compute(Op::sqrt, {mean_over(centred * centred, axes)}) + call.real("epsilon", 1e-9));
}

Tensor unit_norm(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Dims axes{call.integer("axis", -1)};
  const Tensor norm = call.integer("p", 2) == 1
                          ? reduce_over(Op::add, compute(Op::abs, {x}), axes)
                          : compute(Op::sqrt, {reduce_over(Op::add, x * x, axes)});
  return where(compute(Op::equal, {norm, 0}), 0, x / norm);
}

Tensor local_response(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const i64 size = call.integer("size");
  require(x.rank() >= 2 && size > 0, "needs channels, and a size");
  Dims before(x.rank());
  Dims after(x.rank());
  before[1] = (size - 1) / 2;
  after[1] = size / 2;
  Tensor windows = slice(pad(x * x, before, after, 0), 1, 0, x.shape[1]);
  windows.shape.push_back(size);
  windows.strides.push_back(windows.strides[1]);
  const Tensor base = call.real("bias", 1) + call.real("alpha", 1e-4) / double(size) *
                                                 call.build.reduce(Op::add, windows, 1);
  return x * compute(Op::pow, {base, -call.real("beta", 0.75)});
}

}  // namespace

void add_normalisations(Operators& operators) {
  operators["BatchNormalization"] = single(batch_normalisation);
  operators["InstanceNormalization"] = single(instance_normalisation);
  operators["GroupNormalization"] = single(group_normalisation);
  operators["LayerNormalization"] = layer_normalisation;
  operators["RMSNormalization"] = single(root_mean_square);
  operators["MeanVarianceNormalization"] = single(mean_and_variance);
  operators["LpNormalization"] = single(unit_norm);
  operators["LRN"] = single(local_response);
}

}  // namespace headrace::detail::model
