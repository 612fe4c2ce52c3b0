// ONNX's Attention and RotaryEmbedding.
#include <limits>

#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

constexpr double unseen = -std::numeric_limits<double>::infinity();

// With the axes batch, head, token and feature.
Tensor by_head(const NodeCall& call, u32 index, const char* count) {
  const Tensor& x = call.input(index);
  if (x.rank() == 4) return x;
  const i64 heads = call.integer(count);
  require(x.rank() == 3 && heads > 0, "needs four axes, or three and a count of heads");
  return transpose(reshape(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads}), {0, 2, 1, 3});
}

// Undoes `by_head`, for a result that has as many axes as the first input.
Tensor as_given(const NodeCall& call, const Tensor& y) {
  if (call.input(0).rank() == 4) return y;
  return reshape(transpose(y, {0, 2, 1, 3}), {y.shape[0], y.shape[2], y.shape[1] * y.shape[3]});
}

// Neighbouring heads of `a` may share one of `b`.
Tensor product_by_head(const Tensor& a, const Tensor& b) {
  require(b.shape[1] > 0, "has no heads");
  const Tensor grouped =
      reshape(a, {a.shape[0], b.shape[1], a.shape[1] / b.shape[1], a.shape[2], a.shape[3]});
  return reshape(matrix_product(grouped, unsqueeze(b, 2)),
                 {a.shape[0], a.shape[1], a.shape[2], b.shape[3]});
}

// What is added to the scores: the mask, and minus infinity for each key that a query may not see.
std::optional<Tensor> bias_of(const NodeCall& call, const Tensor& scores) {
  std::optional<Tensor> bias;
  const auto hide = [&](const Tensor& is_hidden) {
    bias = where(is_hidden, unseen, bias.value_or(call.build.number(0, scores.type)));
  };
  if (call.has_input(3)) {
    const Tensor& mask = call.input(3);
    const u32 last = axis_in(-1, mask.rank());
    Dims after(mask.rank());
    after[last] = std::max<i64>(scores.shape[3] - mask.shape[last], 0);
    const Tensor whole = pad(mask, Dims(mask.rank()), after, mask.is_truth ? 0 : unseen);
    bias = mask.is_truth ? where(whole, call.build.number(0, scores.type), unseen) : whole;
  }
  const Tensor keys = places_along(scores, 3);
  Tensor queries = places_along(scores, 2);
  if (call.has_input(4)) queries = queries + double(call.input(4).shape[2]);
  if (call.has_input(6)) {
    const Tensor lengths = labelled(along_axis(call.input(6), 0, 4), Dtype::float32);
    queries = lengths - double(scores.shape[2]) + queries;
    hide(compute(Op::less_or_equal, {lengths, keys}));
  }
  const i64 ahead = call.integer("is_causal", 0) != 0 ? 0 : call.integer("right_window_size", -1);
  const i64 behind = call.integer("left_window_size", -1);
  if (ahead >= 0) hide(less_than(queries + double(ahead), keys));
  if (behind >= 0) hide(less_than(keys, queries - double(behind)));
  return bias;
}

Tensors attention(const NodeCall& call) {
  const auto with_past = [&](u32 index) {
    const Tensor own = by_head(call, index, "kv_num_heads");
    return call.has_input(index + 3) ? concat({by_head(call, index + 3, "kv_num_heads"), own}, 2)
                                     : own;
  };
  const Tensor queries = by_head(call, 0, "q_num_heads");
  const Tensor keys = with_past(1);
  const Tensor values = with_past(2);
  require(!call.has_input(4) || call.input(4).rank() == 4, "needs past keys of four axes");
  const Tensor scores = product_by_head(queries, move_axis(keys, 2, 3)) *
                        call.real("scale", 1 / std::sqrt(double(queries.shape[3])));
  const double cap = call.real("softcap", 0);
  const Tensor capped = cap > 0 ? cap * compute(Op::tanh, {scores / cap}) : scores;
  const std::optional<Tensor> bias = bias_of(call, scores);
  const Tensor masked = bias ? capped + broadcast_to(*bias, scores.shape) : capped;
  Tensor weights = softmax(masked, 3);
  // A query that sees no key gives zeros.
  if (bias) {
    const Tensor most = bias->rank() == 0 ? *bias : reduce_over(Op::maximum, *bias, {-1});
    weights = where(compute(Op::equal, {most, unseen}), 0, weights);
  }
  const Tensors stages{scores, capped, masked, weights};
  const i64 stage = call.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < 4, "has an unknown qk_matmul_output_mode");
  return {as_given(call, labelled(product_by_head(weights, values), queries.type)), keys, values,
          stages[stage]};
}

// Turns pairs of features, which are neighbours or lie half the turned features apart.
Tensor rotary_embedding(const NodeCall& call) {
  const Tensor x = by_head(call, 0, "num_heads");
  const i64 given = call.integer("rotary_embedding_dim", 0);
  const i64 turned = given != 0 ? given : x.shape[3];
  const auto factors = [&](u32 index) {
    const Tensor& table = call.input(index);
    return unsqueeze(call.has_input(3) ? take(table, 0, call.input(3)) : table, 1);
  };
  const bool interleaves = call.integer("interleaved", 0) != 0;
  const Tensor a = slice(x, 3, 0, turned / 2, interleaves ? 2 : 1);
  const Tensor b = slice(x, 3, interleaves ? 1 : turned / 2, turned / 2, interleaves ? 2 : 1);
  const Tensor cos = broadcast_to(factors(1), a.shape);
  const Tensor sin = broadcast_to(factors(2), a.shape);
  const u32 axis = interleaves ? 4 : 3;
  const Tensor pairs =
      concat({unsqueeze(a * cos - b * sin, axis), unsqueeze(a * sin + b * cos, axis)}, axis);
  return as_given(call, concat({reshape(pairs, slice(x, 3, 0, turned).shape),
                                slice(x, 3, turned, x.shape[3] - turned)},
                               3));
}

}  // namespace

void add_attention(Operators& operators) {
  operators["Attention"] = attention;
  operators["RotaryEmbedding"] = single(rotary_embedding);
}

}  // namespace headrace::detail::model
