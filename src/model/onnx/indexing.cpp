// ONNX's operators that take or put elements by their indices.
#include <algorithm>

#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

// Counts a negative index from the end. One that is known beforehand is checked.
Tensor from_start(const Tensor& indices, i64 length) {
  if (indices.builder->is_constant(indices)) {
    for (const double index : indices.builder->values(indices)) {
      if (!(index >= double(-length) && index < double(length)))
        throw ModelError("has the index " + number_text(index) + " for an axis of " +
                         number_text(length));
    }
  }
  Tensor result = where(less_than(indices, 0), indices + double(length), indices);
  result.bound = double(length);
  return result;
}

// The elements along the table's last axis. Its other axes and `indices` are broadcast together.
Tensor take_from_last(const Tensor& table, const Tensor& given) {
  Builder& build = *table.builder;
  const u32 last = table.rank() - 1;
  const Tensor indices = from_start(given, table.shape[last]);
  if (!build.is_constant(indices)) return build.lookup(table, last, indices);
  const Dims shape = broadcast_shapes({table.shape.begin(), table.shape.end() - 1}, indices.shape);
  if (build.claim(shape) == 0) return build.constant(shape, {}, table.type);
  const std::vector<i32> rows =
      offsets_of(broadcast_to(element_along(numbered(table.shape), last, 0), shape));
  std::vector<Builder::Pick> picks;
  for (const double index : build.values(broadcast_to(indices, shape)))
    picks.push_back({0, u32(rows[picks.size()] + index)});
  return build.gather(shape, {table}, picks);
}

// The last axis of `indices` has an index for each of the data's first axes after the batch's.
Tensor take_slices(const Tensor& data, i64 batch_axes, const Tensor& indices) {
  const u32 last = axis_in(-1, indices.rank());
  const i64 count = indices.shape[last];
  require(batch_axes >= 0 && batch_axes <= last && count >= 1 && batch_axes + count <= data.rank(),
          "has indices that do not suit " + shape_text(data.shape));
  Dims shape(data.shape.begin(), data.shape.begin() + batch_axes + 1);
  Tensor flat = from_start(element_along(indices, last, 0), shape.back());
  for (i64 i = 1; i < count; ++i) {
    const i64 length = data.shape[batch_axes + i];
    flat = flat * double(length) + from_start(element_along(indices, last, i), length);
    shape.back() *= length;
  }
  shape.insert(shape.end(), data.shape.begin() + batch_axes + count, data.shape.end());
  Tensor table = move_axis(reshape(data, shape), u32(batch_axes), u32(shape.size() - 1));
  for (i64 axis = batch_axes; axis < last; ++axis) table = unsqueeze(table, u32(batch_axes));
  while (flat.rank() + 1 < table.rank()) flat = unsqueeze(flat, flat.rank());
  return take_from_last(table, flat);
}

// These two give the scattered data, and how many updates each element got. `places` has the place
// in `data` of each update. With no `combine`, an element's last update replaces it.

// Each element looks at every update.
Tensors scatter_at_run_time(const Tensor& data, const Tensor& places, const Tensor& given,
                            std::optional<Op> combine) {
  Builder& build = *data.builder;
  const Tensor updates = reshape(given, {i64(given.size())});
  const Tensor hits = compute(Op::equal, {unsqueeze(places_in(build, data.shape), data.rank()),
                                          reshape(places, updates.shape)});
  const Tensor counts = build.reduce(Op::add, labelled(hits, Dtype::float32), 1);
  if (!combine) {
    const Tensor last = build.reduce(Op::maximum, where(hits, places_along(updates, 0), -1), 1);
    return {where(less_than(last, 0), data, build.lookup(updates, 0, last)), counts};
  }
  const Argument neutral = combine == Op::add        ? Argument(0)
                           : combine == Op::multiply ? Argument(1)
                                                     : unsqueeze(data, data.rank());
  return {compute(*combine, {data, build.reduce(*combine, where(hits, updates, neutral), 1)}),
          counts};
}

// Updates of one place that are to be combined take a pass each.
Tensors scatter_as_known(Tensor data, const Tensor& places, const Tensor& updates,
                         std::optional<Op> combine) {
  Builder& build = *data.builder;
  std::vector<std::vector<std::pair<u32, u32>>> passes;  // places and their updates
  std::vector<u32> hits(data.size());
  u32 update = 0;
  for (const double place : build.values(places)) {
    const u32 pass = combine ? hits[u32(place)]++ : 0;
    passes.resize(std::max<u64>(passes.size(), pass + 1));
    passes[pass].emplace_back(u32(place), update++);
  }
  for (const auto& pass : passes) {
    std::vector<Builder::Pick> old;
    std::vector<Builder::Pick> fresh;
    std::vector<Builder::Pick> picks;
    for (u32 i = 0; i < data.size(); ++i) picks.push_back({0, i});
    for (const auto& [place, index] : pass) {
      picks[place] = {1, u32(old.size())};
      old.push_back({0, place});
      fresh.push_back({0, index});
    }
    const Dims shape{i64(pass.size())};
    Tensor values = build.gather(shape, {updates}, fresh);
    if (combine) values = compute(*combine, {build.gather(shape, {data}, old), values});
    data = build.gather(data.shape, {data, values}, picks);
  }
  return {data, build.constant(data.shape, {hits.begin(), hits.end()})};
}

// Puts each update where the matching gather would take it from.
Tensor scatter(const NodeCall& call, Tensor (*gather)(const NodeCall&, const Tensor& data)) {
  const Tensor places = gather(call, places_in(call.build, call.input(0).shape));
  require(places.size() == call.input(2).size(), "has updates that do not suit its indices");
  const std::string reduction = call.text("reduction", "none");
  const std::map<std::string, std::optional<Op>> ops{{"none", {}},         {"add", Op::add},
                                                     {"mean", Op::add},    {"mul", Op::multiply},
                                                     {"min", Op::minimum}, {"max", Op::maximum}};
  require(ops.contains(reduction), "has the unknown reduction " + in_quotes(reduction));
  const Tensors scattered =
      call.build.is_constant(places)
          ? scatter_as_known(call.input(0), places, call.input(2), ops.at(reduction))
          : scatter_at_run_time(call.input(0), places, call.input(2), ops.at(reduction));
  if (reduction != "mean") return scattered[0];
  Tensor data = scattered[0] / (1 + scattered[1]);
  return holds_integers(data) ? compute(Op::floor, {data}) : data;
}

Tensor gather_elements(const NodeCall& call, const Tensor& data) {
  return take_elements(data, call.integer("axis", 0), call.input(1));
}
Tensor gather_slices(const NodeCall& call, const Tensor& data) {
  return take_slices(data, call.integer("batch_dims", 0), call.input(1));
}

Tensor one_hot(const NodeCall& call) {
  const Dims depth = call.known_integers(1);
  require(depth.size() == 1, "needs one depth");
  const Tensor given = compute(Op::trunc, {call.input(0)});
  const Tensor indices = where(less_than(given, 0), given + double(depth[0]), given);
  const u32 axis = axis_in(call.integer("axis", -1), indices.rank() + 1);
  const Tensor classes = along_axis(places_in(call.build, depth), axis, indices.rank() + 1);
  return where(compute(Op::equal, {unsqueeze(indices, axis), classes}),
               element_along(call.input(2), 0, 1), element_along(call.input(2), 0, 0));
}

Tensor reverse_sequence(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const u32 time_axis = axis_in(call.integer("time_axis", 0), x.rank());
  const Tensor lengths =
      along_axis(call.input(1), axis_in(call.integer("batch_axis", 1), x.rank()), x.rank());
  const Tensor times = places_along(x, time_axis);
  return take_elements(
      x, time_axis,
      broadcast_to(where(less_than(times, lengths), lengths - 1 - times, times), x.shape));
}

Tensor non_zero(const NodeCall& call) {
  require(
      call.build.is_constant(call.input(0)),
      "gives a shape that depends on the data; in place of x[mask] = y, write where(mask, y, x)");
  const std::vector<double> values = call.known(0);
  const Tensor places = numbered(call.input(0).shape);
  call.build.claim({places.rank(), i64(values.size())});
  Dims indices;
  for (u32 axis = 0; axis < places.rank(); ++axis) {
    for (u64 i = 0; i < values.size(); ++i) {
      if (values[i] != 0) indices.push_back(i64(i) / places.strides[axis] % places.shape[axis]);
    }
  }
  return reshape(integer_list(call.build, indices),
                 {places.rank(), i64(values.size()) - std::ranges::count(values, 0.0)});
}

}  // namespace

Tensor take_elements(Tensor data, i64 given_axis, const Tensor& indices) {
  const u32 axis = axis_in(given_axis, data.rank());
  require(indices.rank() == data.rank(), "needs indices with as many axes as its data");
  for (u32 other = 0; other < data.rank(); ++other) {
    if (other != axis) data = slice(data, other, 0, indices.shape[other]);
  }
  return take_from_last(unsqueeze(move_axis(data, axis, data.rank() - 1), axis), indices);
}

Tensor take(const Tensor& data, u32 axis, const Tensor& indices) {
  Tensor table = move_axis(data, axis, data.rank() - 1);
  Tensor spread = indices;
  for (u32 i = 0; i < indices.rank(); ++i) table = unsqueeze(table, axis);
  for (u32 i = axis + 1; i < data.rank(); ++i) spread = unsqueeze(spread, spread.rank());
  return take_from_last(table, spread);
}

void add_indexing(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const char* name, auto output) { operators[name] = single(output); };
  add("Gather", [](Call call) {
    return take(call.input(0), axis_in(call.integer("axis", 0), call.input(0).rank()),
                call.input(1));
  });
  add("GatherElements", [](Call call) { return gather_elements(call, call.input(0)); });
  add("GatherND", [](Call call) { return gather_slices(call, call.input(0)); });
  add("Scatter", [](Call call) { return scatter(call, gather_elements); });
  add("ScatterElements", [](Call call) { return scatter(call, gather_elements); });
  add("ScatterND", [](Call call) { return scatter(call, gather_slices); });
  add("OneHot", one_hot);
  add("ReverseSequence", reverse_sequence);
  add("NonZero", non_zero);
}

}  // namespace headrace::detail::model
