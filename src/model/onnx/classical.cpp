// The operators of `ai.onnx.ml` that scikit-learn's scalers and linear models are exported as.
#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

Tensor list_in(const NodeCall& call, const char* name, const std::vector<double>& usual = {}) {
  const std::vector<double> values = call.reals(name, usual);
  return call.build.constant({i64(values.size())}, values);
}

Tensor features(const NodeCall& call) { return labelled(call.input(0), Dtype::float32); }

Tensor scores_of(const NodeCall& call, i64 count) {
  Tensor x = features(call);
  if (x.rank() == 1) x = unsqueeze(x, 0);
  const Tensor weights =
      reshape(list_in(call, "coefficients"), {count, x.shape[axis_in(1, x.rank())]});
  return matrix_product(x, transpose(weights, {1, 0})) + list_in(call, "intercepts", {0});
}

Tensor transformed(const NodeCall& call, const Tensor& scores) {
  const std::string transform = call.text("post_transform", "NONE");
  if (transform == "LOGISTIC") return compute(Op::sigmoid, {scores});
  if (transform == "SOFTMAX") return softmax(scores, 1);
  require(transform == "NONE", "Headrace lacks the post_transform " + in_quotes(transform));
  return scores;
}

// A model of two classes may have one score, for the second.
Tensors classify(const NodeCall& call) {
  const bool has_names = call.has("classlabels_strings");
  require(!has_names || !call.wants_output(0),
          "has text for labels; connect only its probabilities, or train it with numbers");
  Tensor scores = scores_of(call, i64(call.reals("intercepts").size()));
  require(scores.rank() == 2, "needs one row of features, or a matrix of them");
  Tensor index = element_along(index_of_greatest(scores, 1), 1, 0);
  if (scores.shape[1] == 1) {
    index = less_than(0, element_along(scores, 1, 0));
    scores = concat({(call.text("post_transform", "NONE") == "NONE" ? 1 : 0) - scores, scores}, 1);
  }
  if (has_names) return {index, transformed(call, scores)};
  const Dims& labels = call.attribute("classlabels_ints").integers;
  require(i64(labels.size()) == scores.shape[1], "needs a label for each class");
  return {take(integer_list(call.build, labels), 0, index), transformed(call, scores)};
}

Tensor normalise(const NodeCall& call) {
  const Tensor x = features(call);
  const std::string norm = call.text("norm", "MAX");
  require(norm == "MAX" || norm == "L1" || norm == "L2", "has the unknown norm " + in_quotes(norm));
  const Tensor divisor = norm == "MAX"  ? reduce_over(Op::maximum, x, {-1})
                         : norm == "L1" ? reduce_over(Op::add, compute(Op::abs, {x}), {-1})
                                        : compute(Op::sqrt, {reduce_over(Op::add, x * x, {-1})});
  return where(compute(Op::equal, {divisor, 0}), x, x / divisor);
}

Tensor impute(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const double missing = call.real("replaced_value_float", 0);
  call.attribute("imputed_value_floats");
  return where(
      std::isnan(missing) ? compute(Op::unequal, {x, x}) : compute(Op::equal, {x, missing}),
      list_in(call, "imputed_value_floats"), x);
}

Tensor extract(const NodeCall& call) {
  const Tensor x = call.input(0).rank() == 1 ? unsqueeze(call.input(0), 0) : call.input(0);
  return take(x, axis_in(-1, x.rank()), reshape(call.input(1), {i64(call.input(1).size())}));
}

}  // namespace

void add_classical(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const std::string& name, auto output) {
    operators["ai.onnx.ml." + name] = single(output);
  };
  operators["ai.onnx.ml.LinearClassifier"] = classify;
  add("LinearRegressor",
      [](Call call) { return transformed(call, scores_of(call, call.integer("targets", 1))); });
  add("Scaler", [](Call call) {
    return (features(call) - list_in(call, "offset", {0})) * list_in(call, "scale", {1});
  });
  add("Normalizer", normalise);
  add("Binarizer", [](Call call) {
    return labelled(less_than(call.real("threshold", 0), call.input(0)), call.input(0).type);
  });
  add("Imputer", impute);
  add("ArrayFeatureExtractor", extract);
  // A record has the probabilities in the classes' order, without their labels.
  add("ZipMap", [](Call call) { return call.input(0); });
}

}  // namespace headrace::detail::model
