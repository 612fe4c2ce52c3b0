// What an ONNX operator is written against. Each family of operators has a file, which lists them.
#pragma once

#include <map>

#include "model/integers.hpp"
#include "model/onnx/graph.hpp"

namespace headrace::detail::model {

// One node, with its inputs. All calls throw `ModelError` for what is missing or of the wrong kind.
struct NodeCall {
  bool has_input(u32 index) const { return index < inputs.size() && inputs[index]; }
  const Tensor& input(u32 index) const;
  std::vector<Tensor> all_inputs() const;
  // Whether the node names this output, and something needs it.
  bool wants_output(u32 index) const { return index < wanted.size() && wanted[index]; }

  // An input that must be known when the model loads, since a shape depends on it.
  std::vector<double> known(u32 index) const;
  Dims known_integers(u32 index) const;

  // Attributes. Without a default, the node must have them.
  bool has(std::string_view name) const { return node.attributes.contains(name); }
  const OnnxAttribute& attribute(std::string_view name) const;
  i64 integer(std::string_view name, std::optional<i64> usual = {}) const;
  double real(std::string_view name, std::optional<double> usual = {}) const;
  std::string text(std::string_view name, std::optional<std::string> usual = {}) const;
  Dims integers(std::string_view name, std::optional<Dims> usual = {}) const;

  std::vector<double> reals(std::string_view name,
                            std::optional<std::vector<double>> usual = {}) const;
  // A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Dims> list(std::string_view name, u32 index) const;

  Builder& build;
  const OnnxNode& node;
  i64 opset;  // of the node's domain
  std::vector<std::optional<Tensor>> inputs;
  std::vector<bool> wanted;
  // Gives the outputs of the graph in an attribute, for these inputs.
  std::function<std::vector<Tensor>(std::string_view name, const std::vector<Tensor>& inputs)>
      run_graph;
};

// Counts a negative axis from the end, and checks it.
u32 axis_in(i64 axis, u32 rank);
// Throws `ModelError` unless the condition holds.
void require(bool condition, const std::string& problem);

// Returns the node's outputs in order, at least as far as they are wanted.
using Tensors = std::vector<Tensor>;
using Operator = std::function<Tensors(const NodeCall&)>;
// By `OnnxNode::key`.
using Operators = std::map<std::string, Operator, std::less<>>;

// For an operator with one output.
Operator single(std::function<Tensor(const NodeCall&)> output);

void add_attention(Operators& operators);
void add_classical(Operators& operators);
void add_control_flow(Operators& operators);
void add_convolutions(Operators& operators);
void add_element_wise(Operators& operators);
void add_indexing(Operators& operators);
void add_matrices(Operators& operators);
void add_movers(Operators& operators);
void add_normalisations(Operators& operators);
void add_quantised(Operators& operators);
void add_recurrent(Operators& operators);
void add_reductions(Operators& operators);
void add_resize(Operators& operators);
void add_sequences(Operators& operators);
void add_spectra(Operators& operators);

// A tensor, or a number that takes the type of the tensors beside it.
struct Argument {
  // NOLINTBEGIN(google-explicit-constructor): operators are written as formulas.
  Argument(Tensor given) : tensor(std::move(given)) {}
  Argument(double given) : number(given) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<Tensor> tensor;
  double number = 0;
};

// At least one argument is a tensor. A comparison gives truth values.
Tensor compute(Op op, const std::vector<Argument>& arguments);
inline Tensor operator+(const Argument& a, const Argument& b) { return compute(Op::add, {a, b}); }
inline Tensor operator-(const Argument& a, const Argument& b) {
  return compute(Op::subtract, {a, b});
}
inline Tensor operator*(const Argument& a, const Argument& b) {
  return compute(Op::multiply, {a, b});
}
inline Tensor operator/(const Argument& a, const Argument& b) {
  return compute(Op::divide, {a, b});
}
inline Tensor less_than(const Argument& a, const Argument& b) { return compute(Op::less, {a, b}); }
inline Tensor where(const Tensor& condition, const Argument& a, const Argument& b) {
  return compute(Op::where, {condition, a, b});
}
inline Tensor clip(const Tensor& x, const Argument& least, const Argument& most) {
  return compute(Op::minimum, {compute(Op::maximum, {x, least}), most});
}

inline Tensor reshape(const Tensor& tensor, const Dims& shape) {
  return tensor.builder->reshape(tensor, shape);
}
// 0, 1, ... up to `count`. Unless that is the length of a tensor, it comes from `Builder::claim`.
Dims counting(i64 count);
Tensor integer_list(Builder& build, const Dims& integers);
// The place of each element along an axis, as a tensor that varies only along that one.
Tensor places_along(const Tensor& tensor, u32 axis);
// The place of each element in row-major order.
Tensor places_in(Builder& build, const Dims& shape);
Tensor move_axis(const Tensor& tensor, u32 from, u32 to);
// Without that axis.
Tensor element_along(const Tensor& tensor, u32 axis, i64 index);
// A list or a single value, as a tensor of `rank` axes that varies along this one.
Tensor along_axis(const Tensor& list, u32 axis, u32 rank);

// Operators that others are written with.

Tensor concat(const Tensors& tensors, u32 axis);
Tensors parts_of(const Tensor& tensor, u32 axis, const Dims& lengths);
// Of `length` elements each, but for the last. There are at least `count`.
Dims even_parts(const Tensor& tensor, u32 axis, i64 length, i64 count);
// For each axis, the places in `tensor` that the result's elements come from, or -1 for `fill`.
// An empty `optional` keeps the axis as it is.
Tensor take_along_axes(const Tensor& tensor, const std::vector<std::optional<Dims>>& places,
                       const Argument& fill = 0);
// Adds `before` and `after` elements along each axis. A negative count takes some away.
Tensor pad(const Tensor& tensor, const Dims& before, const Dims& after, const Argument& fill,
           const std::string& mode = "constant");
// As ONNX's Gather.
Tensor take(const Tensor& data, u32 axis, const Tensor& indices);
// Keeps those axes, with length 1.
Tensor reduce_over(Op combine, const Tensor& tensor, const Dims& axes);
Tensor mean_over(const Tensor& tensor, const Dims& axes);
// As ONNX's GatherElements.
Tensor take_elements(Tensor data, i64 axis, const Tensor& indices);
// Of the first NaN, or else of the first greatest element. It keeps the axis.
Tensor index_of_greatest(const Tensor& tensor, u32 axis);
Tensor softmax(const Tensor& x, u32 axis);
Tensor matrix_product(Tensor a, Tensor b);
// What is left of `x` after DynamicQuantizeLinear and DequantizeLinear.
Tensor rounded_to_bytes(const Tensor& x);
// With the node's attributes.
Tensor convolve(const NodeCall& call, const Tensor& x, const Tensor& weights);

// One of ONNX's activation functions, which takes its parameters from the front of `alphas` and
// `betas` while those last. Its name may be in any case.
Tensor activate(const std::string& name, const Tensor& x, std::span<const double>& alphas,
                std::span<const double>& betas);

}  // namespace headrace::detail::model
