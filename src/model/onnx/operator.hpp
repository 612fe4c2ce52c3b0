// What an ONNX operator is written against. Each family of operators has a file, which lists them.
#pragma once

#include <map>

#include "model/builder.hpp"
#include "model/onnx/graph.hpp"

namespace headrace::detail::model {

// One node, with its inputs. All calls throw `ModelError` for what is missing or of the wrong kind.
struct NodeCall {
  bool has_input(u32 index) const { return index < inputs.size() && inputs[index]; }
  const Tensor& input(u32 index) const;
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

  Builder& build;
  const OnnxNode& node;
  i64 opset;  // of the node's domain
  std::vector<std::optional<Tensor>> inputs;
  std::vector<bool> wanted;
};

// Counts a negative axis from the end, and checks it.
u32 axis_in(i64 axis, u32 rank);
// Throws `ModelError` unless the condition holds.
void require(bool condition, const std::string& problem);

// Returns the node's outputs in order, at least as far as they are wanted.
using Operator = std::function<std::vector<Tensor>(NodeCall&)>;
// By type. One from another domain than ONNX's own has the key "DOMAIN.TYPE".
using Operators = std::map<std::string, Operator, std::less<>>;

void add_element_wise(Operators& operators);
void add_movers(Operators& operators);
void add_reductions(Operators& operators);
void add_layers(Operators& operators);

// Data movers that other operators use too.
Tensor concat(Builder& build, const std::vector<Tensor>& tensors, u32 axis);
// For each axis, the places in `tensor` that the result's elements come from, or -1 for `fill`,
// which is a scalar. An empty `optional` keeps the axis as it is.
Tensor take_along_axes(Builder& build, const Tensor& tensor,
                       const std::vector<std::optional<Dims>>& places, const Tensor& fill);
// One of ONNX's activation functions by its name, as a recurrent layer lists them. Those of
// `alpha` and `beta` that it has no value for take their defaults.
Tensor activate(Builder& build, const std::string& name, const Tensor& x,
                std::optional<double> alpha = {}, std::optional<double> beta = {});
Tensor softmax(Builder& build, const Tensor& x, u32 axis);

}  // namespace headrace::detail::model
