// ONNX's DFT and STFT, as layers whose weights are sines and cosines. The last axis of a tensor has
// the real part, and any imaginary one.
#include <numbers>

#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

struct Transform {
  i64 length;
  bool is_inverse;
  bool is_one_sided;  // its spectrum, so that its signal is real
};

// Along the last axis but one, which is cut or filled with zeros to the transform's length.
Tensor transformed(const Tensor& given, const Transform& transform) {
  const auto [length, is_inverse, is_one_sided] = transform;
  const u32 axis = given.rank() - 2;
  const i64 parts = given.shape.back();
  require(length > 0 && (parts == 1 || parts == 2),
          "needs a length, and a last axis of one or two parts");
  const bool gives_reals = is_one_sided && is_inverse;
  const Tensor x =
      slice(given, axis, 0, std::min(given.shape[axis], gives_reals ? length / 2 + 1 : length));
  const Dims shape{is_one_sided && !is_inverse ? length / 2 + 1 : length, gives_reals ? 1 : 2,
                   x.shape[axis], parts};
  std::vector<double> weights(x.builder->claim(shape));
  for (i64 i = 0; i < i64(weights.size()); ++i) {
    const i64 from = i / parts % shape[2];
    const i64 row = i / parts / shape[2];
    const double turns = double(row / shape[1] * from % length) / double(length);
    // An imaginary part is a quarter of a turn on.
    const double phase = (is_inverse ? turns : -turns) + double(i % parts - row % shape[1]) / 4;
    const double copies = gives_reals && from != 0 && 2 * from != length ? 2 : 1;
    weights[i] =
        std::cos(2 * std::numbers::pi * phase) * (is_inverse ? copies / double(length) : 1);
  }
  return x.builder->dot(unsqueeze(unsqueeze(x, axis), axis),
                        x.builder->constant(shape, std::move(weights), x.type), 2);
}

i64 one_integer(const NodeCall& call, u32 index, i64 usual) {
  const Dims given = call.has_input(index) ? call.known_integers(index) : Dims{usual};
  require(given.size() == 1, "has a list in place of a length, a step or an axis");
  return given[0];
}

Tensor fourier_transform(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const u32 axis =
      axis_in(call.opset < 20 ? call.integer("axis", 1) : one_integer(call, 2, -2), x.rank());
  require(axis + 1 < x.rank(), "names the axis of the real and imaginary parts");
  const bool is_inverse = call.integer("inverse", 0) != 0;
  const bool is_one_sided = call.integer("onesided", 0) != 0;
  const i64 length =
      one_integer(call, 1, is_inverse && is_one_sided ? 2 * x.shape[axis] - 2 : x.shape[axis]);
  return move_axis(
      transformed(move_axis(x, axis, x.rank() - 2), {length, is_inverse, is_one_sided}),
      x.rank() - 2, axis);
}

// PyTorch's signal has no axis of parts.
Tensor short_time_transform(const NodeCall& call) {
  const Tensor x = call.input(0).rank() == 2 ? unsqueeze(call.input(0), 2) : call.input(0);
  require(x.rank() == 3, "needs a signal of three axes");
  const i64 step = one_integer(call, 1, 0);
  const i64 length =
      one_integer(call, 3, call.has_input(2) ? i64(call.input(2).size()) : x.shape[1]);
  require(step > 0 && length > 0 && length <= x.shape[1],
          "has frames that do not fit in " + shape_text(x.shape));
  Tensor frames = unsqueeze(slice(x, 1, 0, (x.shape[1] - length) / step + 1, step), 2);
  frames.shape[2] = length;
  frames.strides[2] = x.strides[1];
  if (call.has_input(2)) frames = frames * reshape(call.input(2), {length, 1});
  return transformed(frames, {length, false, call.integer("onesided", 1) != 0});
}

}  // namespace

void add_spectra(Operators& operators) {
  operators["DFT"] = single(fourier_transform);
  operators["STFT"] = single(short_time_transform);
}

}  // namespace headrace::detail::model
