// ONNX's reductions, and the operators that are built on one: ArgMax, TopK, Softmax and CumSum.
#include <algorithm>
#include <limits>
#include <set>

#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

using Reduction = std::function<Tensor(const Tensor&, const Dims& axes)>;

Tensor kept_or_dropped(const NodeCall& call, const Tensor& reduced, const Dims& axes) {
  if (call.integer("keepdims", 1) != 0) return reduced;
  Dims shape = reduced.shape;
  for (const i64 axis : axes) shape[axis_in(axis, reduced.rank())] = -1;
  std::erase(shape, -1);
  return reshape(reduced, shape);
}

Operator reducing(Reduction reduction) {
  return single([reduction = std::move(reduction)](const NodeCall& call) {
    Dims axes = call.list("axes", 1).value_or(Dims{});
    if (axes.empty() && call.integer("noop_with_empty_axes", 0) == 0)
      axes = counting(call.input(0).rank());
    const Tensor reduced = reduction(call.input(0), axes);
    return kept_or_dropped(call, holds_integers(reduced) ? compute(Op::trunc, {reduced}) : reduced,
                           axes);
  });
}

Tensor sum_over(const Tensor& x, const Dims& axes) { return reduce_over(Op::add, x, axes); }

// The greatest value is taken out first, unless it is infinite.
Tensor log_sum_exp(const Tensor& x, const Dims& axes) {
  const Tensor greatest = reduce_over(Op::maximum, x, axes);
  const Tensor shift = where(compute(Op::equal, {greatest * 0, 0}), greatest, 0);
  return shift + compute(Op::log, {sum_over(compute(Op::exp, {x - shift}), axes)});
}

Tensor index_of_extreme(const NodeCall& call, double sign) {
  const u32 axis = axis_in(call.integer("axis", 0), call.input(0).rank());
  const Tensor x = call.input(0) * sign;
  const i64 last = x.shape[axis] - 1;
  require(last >= 0, "has no values to choose among");
  const Tensor index =
      call.integer("select_last_index", 0) != 0
          ? double(last) - index_of_greatest(slice(x, axis, last, last + 1, -1), axis)
          : index_of_greatest(x, axis);
  return kept_or_dropped(call, index, {axis});
}

// Before opset 13, all axes from the given one count as one.
Operator along_one_axis(Tensor (*function)(const Tensor&, u32 axis)) {
  return single([function](const NodeCall& call) {
    const Tensor& x = call.input(0);
    const u32 axis = axis_in(
        call.integer("axis", call.opset < 13 ? std::min<i64>(1, x.rank() - 1) : -1), x.rank());
    if (call.opset >= 13) return function(x, axis);
    Dims shape(x.shape.begin(), x.shape.begin() + axis);
    shape.push_back(i64(count_of({x.shape.begin() + axis, x.shape.end()})));
    return reshape(function(reshape(x, shape), axis), x.shape);
  });
}

Tensor log_softmax(const Tensor& x, u32 axis) {
  const Tensor shifted = x - reduce_over(Op::maximum, x, {axis});
  return shifted - compute(Op::log, {sum_over(compute(Op::exp, {shifted}), {axis})});
}

Tensor hardmax(const Tensor& x, u32 axis) {
  return labelled(compute(Op::equal, {index_of_greatest(x, axis), places_along(x, axis)}), x.type);
}

// An element's rank is the count of those that come before it. NaN counts as infinity.
Tensors top_k(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const u32 axis = axis_in(call.integer("axis", -1), x.rank());
  const Dims count = call.list("k", 1).value_or(Dims{});
  require(count.size() == 1 && count[0] >= 0 && count[0] <= x.shape[axis],
          "has a k that does not suit " + shape_text(x.shape));
  const Tensor keys = holds_integers(x) ? x
                                        : where(compute(Op::equal, {x, x}), x,
                                                std::numeric_limits<double>::infinity());
  const Tensor own = unsqueeze(keys, axis + 1);
  const Tensor other = unsqueeze(keys, axis);
  const Tensor is_better =
      call.integer("largest", 1) != 0 ? less_than(own, other) : less_than(other, own);
  const Tensor is_before =
      where(compute(Op::equal, {own, other}),
            less_than(places_along(other, axis + 1), places_along(own, axis)), is_better);
  const Tensor ranks =
      move_axis(sum_over(labelled(is_before, Dtype::int64), {axis + 1}), axis, axis + 1);
  const Tensor wanted = along_axis(places_in(call.build, count), axis, ranks.rank());
  const Tensor found = where(compute(Op::equal, {ranks, wanted}), places_along(ranks, axis + 1), 0);
  const Tensor indices = element_along(reduce_over(Op::maximum, found, {axis + 1}), axis + 1, 0);
  return {take_elements(x, axis, indices), indices};
}

// Each pass adds the sums from twice as far back as the one before.
Tensor cumulative_sum(const NodeCall& call) {
  Tensor x = call.input(0);
  const Dims given = call.known_integers(1);
  require(given.size() == 1, "needs one axis");
  const u32 axis = axis_in(given[0], x.rank());
  const auto shifted = [&](i64 places) {
    Dims added(x.rank());
    Dims cut(x.rank());
    added[axis] = places;
    cut[axis] = -places;
    return call.integer("reverse", 0) != 0 ? pad(x, cut, added, 0) : pad(x, added, cut, 0);
  };
  if (call.integer("exclusive", 0) != 0) x = shifted(1);
  for (i64 places = 1; places < x.shape[axis]; places *= 2) x = x + shifted(places);
  return x;
}

}  // namespace

Tensor reduce_over(Op combine, const Tensor& tensor, const Dims& axes) {
  std::set<u32> reduced;
  for (const i64 axis : axes) reduced.insert(axis_in(axis, tensor.rank()));
  Dims order = counting(tensor.rank());
  std::ranges::stable_partition(order, [&](i64 axis) { return !reduced.contains(u32(axis)); });
  Tensor result = tensor.builder->reduce(combine, transpose(tensor, order), u32(reduced.size()));
  for (const u32 axis : reduced) result = unsqueeze(result, axis);
  return result;
}

Tensor mean_over(const Tensor& tensor, const Dims& axes) {
  const Tensor sum = sum_over(tensor, axes);
  const double count = double(tensor.size()) / double(std::max<u64>(sum.size(), 1));
  return holds_integers(sum) ? sum / count : sum * (1 / count);
}

Tensor index_of_greatest(const Tensor& tensor, u32 axis) {
  const Tensor is_other = compute(Op::unequal, {tensor, reduce_over(Op::maximum, tensor, {axis})});
  const Tensor is_passed_over = is_other * compute(Op::equal, {tensor, tensor});
  return reduce_over(Op::minimum,
                     where(is_passed_over, double(tensor.shape[axis]), places_along(tensor, axis)),
                     {axis});
}

Tensor softmax(const Tensor& x, u32 axis) {
  const Tensor powers = compute(Op::exp, {x - reduce_over(Op::maximum, x, {axis})});
  return powers / sum_over(powers, {axis});
}

void add_reductions(Operators& operators) {
  using T = const Tensor&;
  using Axes = const Dims&;
  operators["ReduceSum"] = reducing(sum_over);
  operators["ReduceMean"] = reducing(mean_over);
  operators["ReduceMax"] =
      reducing([](T x, Axes axes) { return reduce_over(Op::maximum, x, axes); });
  operators["ReduceMin"] =
      reducing([](T x, Axes axes) { return reduce_over(Op::minimum, x, axes); });
  operators["ReduceProd"] =
      reducing([](T x, Axes axes) { return reduce_over(Op::multiply, x, axes); });
  operators["ReduceSumSquare"] = reducing([](T x, Axes axes) { return sum_over(x * x, axes); });
  operators["ReduceL1"] =
      reducing([](T x, Axes axes) { return sum_over(compute(Op::abs, {x}), axes); });
  operators["ReduceL2"] =
      reducing([](T x, Axes axes) { return compute(Op::sqrt, {sum_over(x * x, axes)}); });
  operators["ReduceLogSum"] =
      reducing([](T x, Axes axes) { return compute(Op::log, {sum_over(x, axes)}); });
  operators["ReduceLogSumExp"] = reducing(log_sum_exp);
  operators["ArgMax"] = single([](const NodeCall& call) { return index_of_extreme(call, 1); });
  operators["ArgMin"] = single([](const NodeCall& call) { return index_of_extreme(call, -1); });
  operators["TopK"] = top_k;
  operators["Softmax"] = along_one_axis(softmax);
  operators["LogSoftmax"] = along_one_axis(log_softmax);
  operators["Hardmax"] = along_one_axis(hardmax);
  operators["CumSum"] = single(cumulative_sum);
}

}  // namespace headrace::detail::model
