// ONNX's operators that only rearrange a tensor, or work with its shape.
#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

Tensor reshape_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  Dims shape = call.known_integers(1);
  const bool allows_zero = call.integer("allowzero", 0) != 0;
  for (u32 axis = 0; axis < shape.size() && !allows_zero; ++axis) {
    if (shape[axis] == 0) shape[axis] = x.shape[axis_in(axis, x.rank())];
  }
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    *free = i64(x.size() / std::max<u64>(count_of(shape), 1));
  }
  return reshape(x, shape);
}

Tensor flatten(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const i64 axis = call.integer("axis", 1);
  const auto middle = x.shape.begin() + (axis == x.rank() ? axis : axis_in(axis, x.rank()));
  return reshape(
      x, {i64(count_of({x.shape.begin(), middle})), i64(count_of({middle, x.shape.end()}))});
}

Tensor squeeze(const NodeCall& call) {
  const Tensor& x = call.input(0);
  std::set<u32> axes;
  for (const i64 axis : call.list("axes", 1).value_or(Dims{})) axes.insert(axis_in(axis, x.rank()));
  Dims shape;
  for (u32 axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.shape[axis] != 1 : !axes.contains(axis)) shape.push_back(x.shape[axis]);
  }
  return reshape(x, shape);
}

Tensor unsqueeze_node(const NodeCall& call) {
  Tensor x = call.input(0);
  const Dims given = call.list("axes", 1).value_or(Dims{});
  std::set<u32> axes;
  for (const i64 axis : given) axes.insert(axis_in(axis, x.rank() + u32(given.size())));
  for (const u32 axis : axes) x = unsqueeze(x, axis);
  return x;
}

Tensor slice_node(const NodeCall& call) {
  Tensor x = call.input(0);
  const Dims starts = call.list("starts", 1).value_or(Dims{});
  const Dims ends = call.list("ends", 2).value_or(Dims{});
  const Dims axes = call.list("axes", 3).value_or(counting(i64(starts.size())));
  const Dims steps = call.list("steps", 4).value_or(Dims(starts.size(), 1));
  require(ends.size() == starts.size() && axes.size() == starts.size() &&
              steps.size() == starts.size() && std::ranges::count(steps, 0) == 0,
          "has starts, ends, axes and steps that do not match");
  for (u64 i = 0; i < starts.size(); ++i) {
    const u32 axis = axis_in(axes[i], x.rank());
    const i64 length = x.shape[axis];
    if (length == 0) continue;
    const i64 back = steps[i] < 0 ? 1 : 0;
    const i64 first = std::clamp(starts[i] + (starts[i] < 0 ? length : 0), i64{0}, length - back);
    const i64 limit = std::clamp(ends[i] + (ends[i] < 0 ? length : 0), -back, length - back);
    const i64 apart = std::max<i64>(back != 0 ? first - limit : limit - first, 0);
    x = slice(x, axis, first, divide_up(apart, std::abs(steps[i])), steps[i]);
  }
  return x;
}

Tensors split_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const u32 axis = axis_in(call.integer("axis", 0), x.rank());
  const auto parts = i64(call.node.outputs.size());
  return parts_of(
      x, axis,
      call.list("split", 1).value_or(even_parts(x, axis, divide_up(x.shape[axis], parts), parts)));
}

Tensor pad_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Dims pads = call.list("pads", 1).value_or(Dims{});
  const Dims axes = call.list("axes", 3).value_or(counting(x.rank()));
  require(pads.size() == 2 * axes.size(), "needs two pads for each axis");
  Dims before(x.rank());
  Dims after(x.rank());
  for (u64 i = 0; i < axes.size(); ++i) {
    before[axis_in(axes[i], x.rank())] = pads[i];
    after[axis_in(axes[i], x.rank())] = pads[axes.size() + i];
  }
  const bool has_fill = call.has_input(2) && call.input(2).size() != 0;
  return pad(x, before, after,
             has_fill ? Argument(reshape(call.input(2), {})) : call.real("value", 0),
             call.text("mode", "constant"));
}

// Each repeat is an axis with no stride, before the one that it repeats.
Tensor tile(const NodeCall& call) {
  Tensor x = call.input(0);
  Dims shape = call.known_integers(1);
  require(shape.size() == x.rank(), "needs a count for each axis");
  for (u32 axis = 0; axis < shape.size(); ++axis) {
    x = unsqueeze(x, 2 * axis);
    x.shape[u64{2} * axis] = shape[axis];
    shape[axis] *= x.shape[2 * axis + 1];
  }
  return reshape(x, shape);
}

Tensor shuffle_pixels(const NodeCall& call, bool to_space) {
  const Tensor& x = call.input(0);
  const i64 block = call.integer("blocksize");
  require(x.rank() == 4 && block > 0 && block <= 1024, "needs four axes, and a small blocksize");
  const i64 n = x.shape[0];
  const i64 c = to_space ? x.shape[1] / block / block : x.shape[1];
  const i64 h = to_space ? x.shape[2] : x.shape[2] / block;
  const i64 w = to_space ? x.shape[3] : x.shape[3] / block;
  const bool is_depth_first = call.text("mode", "DCR") == "DCR";
  if (!to_space) {
    const Dims order = is_depth_first ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
    return reshape(transpose(reshape(x, {n, c, h, block, w, block}), order),
                   {n, c * block * block, h, w});
  }
  const Tensor blocks = is_depth_first
                            ? transpose(reshape(x, {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2})
                            : transpose(reshape(x, {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, c, h * block, w * block});
}

Tensor shape_node(const NodeCall& call) {
  const Dims& shape = call.input(0).shape;
  const auto rank = i64(shape.size());
  const auto place = [&](i64 axis) {
    return std::clamp(axis < 0 ? axis + rank : axis, i64{0}, rank);
  };
  const i64 first = place(call.integer("start", 0));
  return integer_list(
      call.build,
      {shape.begin() + first, shape.begin() + std::max(first, place(call.integer("end", rank)))});
}

Tensor constant_of_shape(const NodeCall& call) {
  const std::shared_ptr<const OnnxTensor> value =
      call.has("value") ? call.attribute("value").tensor : nullptr;
  require(!value || value->values.size() == 1, "needs one number to fill with");
  Tensor fill = value ? call.build.number(value->values[0], value->type) : call.build.number(0);
  fill.is_truth = value && value->is_truth;
  return broadcast_to(fill, call.known_integers(0));
}

Tensor range(const NodeCall& call) {
  require(call.input(0).size() == 1 && call.input(1).size() == 1 && call.input(2).size() == 1,
          "needs three numbers");
  const double count = std::ceil((call.known(1)[0] - call.known(0)[0]) / call.known(2)[0]);
  require(count <= double(max_constant_values), "has too many numbers");
  return reshape(call.input(0), {}) +
         reshape(call.input(2), {}) * places_in(call.build, {count > 0 ? i64(count) : 0});
}

Tensor triangle(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Tensor above =
      places_along(x, axis_in(-1, x.rank())) - places_along(x, axis_in(-2, x.rank()));
  const Argument diagonal = call.has_input(1) ? Argument(reshape(call.input(1), {})) : 0;
  return where(
      call.integer("upper", 1) != 0 ? less_than(above, diagonal) : less_than(diagonal, above), 0,
      x);
}

}  // namespace

Tensor concat(const Tensors& tensors, u32 axis) {
  require(!tensors.empty(), "joins no tensors");
  Dims shape = tensors[0].shape;
  shape.at(axis) = 0;
  const Dims others = shape;
  for (const Tensor& tensor : tensors) {
    Dims own = tensor.shape;
    if (axis < own.size()) shape[axis] += std::exchange(own[axis], 0);
    require(own == others,
            "cannot join " + shape_text(tensors[0].shape) + " with " + shape_text(tensor.shape));
  }
  std::vector<Builder::Pick> picks(tensors[0].builder->claim(shape));
  i64 first = 0;
  for (u32 source = 0; source < tensors.size(); first += tensors[source++].shape[axis]) {
    u32 index = 0;
    for (const i32 place :
         offsets_of(slice(numbered(shape), axis, first, tensors[source].shape[axis])))
      picks[place] = {source, index++};
  }
  return tensors[0].builder->gather(shape, tensors, picks);
}

Tensors parts_of(const Tensor& tensor, u32 axis, const Dims& lengths) {
  require(lengths.size() <= max_nodes, "has too many parts");
  tensor.builder->claim({i64(lengths.size())});
  require(std::accumulate(lengths.begin(), lengths.end(), i64{0}) == tensor.shape[axis],
          "has parts that do not add up to " + shape_text(tensor.shape));
  Tensors parts;
  i64 first = 0;
  for (const i64 length : lengths)
    parts.push_back(slice(tensor, axis, std::exchange(first, first + length), length));
  return parts;
}

Dims even_parts(const Tensor& tensor, u32 axis, i64 length, i64 count) {
  Dims lengths;
  for (i64 left = tensor.shape[axis]; left > 0 || i64(lengths.size()) < count;
       left -= lengths.back())
    lengths.push_back(std::min(length, left));
  return lengths;
}

Tensor take_along_axes(const Tensor& tensor, const std::vector<std::optional<Dims>>& places,
                       const Argument& fill) {
  if (std::ranges::none_of(places, &std::optional<Dims>::has_value)) return tensor;
  Dims shape = tensor.shape;
  for (u32 axis = 0; axis < tensor.rank(); ++axis)
    shape[axis] = places[axis] ? i64(places[axis].value().size()) : shape[axis];
  std::vector<Builder::Pick> picks(std::min<u64>(tensor.builder->claim(shape), 1), {0, 0});
  for (u32 axis = 0; axis < tensor.rank() && !picks.empty(); ++axis) {
    const Dims own = places[axis].value_or(counting(shape[axis]));
    for (const Builder::Pick outer : std::exchange(picks, {})) {
      for (const i64 place : own) {
        picks.push_back(place < 0 || outer.source != 0
                            ? Builder::Pick{1, 0}
                            : Builder::Pick{0, u32(outer.index * tensor.shape[axis] + place)});
      }
    }
  }
  return tensor.builder->gather(
      shape, {tensor, fill.tensor ? *fill.tensor : tensor.builder->number(fill.number)}, picks);
}

Tensor pad(const Tensor& tensor, const Dims& before, const Dims& after, const Argument& fill,
           const std::string& mode) {
  require(mode == "constant" || mode == "edge" || mode == "wrap" || mode == "reflect",
          "has the unknown mode " + in_quotes(mode));
  Tensor kept = tensor;
  std::vector<std::optional<Dims>> places(tensor.rank());
  for (u32 axis = 0; axis < tensor.rank(); ++axis) {
    const i64 cut = std::clamp<i64>(-before[axis], 0, tensor.shape[axis]);
    kept = slice(kept, axis, cut,
                 std::max<i64>(tensor.shape[axis] - cut + std::min<i64>(after[axis], 0), 0));
    if (before[axis] <= 0 && after[axis] <= 0) continue;
    const i64 length = kept.shape[axis];
    const i64 period = std::max<i64>(mode == "wrap" ? length : 2 * length - 2, 1);
    const u64 padded = tensor.builder->claim({tensor.shape[axis] + before[axis] + after[axis]});
    for (i64& place : places[axis].emplace(counting(i64(padded)))) {
      place -= before[axis] + cut;
      if (mode == "constant" || length == 0) {
        place = place < length ? place : -1;
      } else if (mode == "edge") {
        place = std::clamp<i64>(place, 0, length - 1);
      } else {
        place = (place % period + period) % period;
        if (place >= length) place = period - place;
      }
    }
  }
  return take_along_axes(kept, places, fill);
}

void add_movers(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const char* name, auto output) { operators[name] = single(output); };
  add("Identity", [](Call call) { return call.input(0); });
  operators["Dropout"] = [](Call call) {
    require(!call.has_input(2) || call.known(2) == std::vector{0.0},
            "is in training mode; export the model for inference");
    return Tensors{call.input(0),
                   broadcast_to(less_than(0, call.build.number(1)), call.input(0).shape)};
  };
  add("Reshape", reshape_node);
  add("Flatten", flatten);
  add("Squeeze", squeeze);
  add("Unsqueeze", unsqueeze_node);
  add("Transpose", [](Call call) {
    const Dims axes = counting(call.input(0).rank());
    return transpose(call.input(0), call.integers("perm", Dims(axes.rbegin(), axes.rend())));
  });
  add("Slice", slice_node);
  operators["Split"] = split_node;
  add("Concat", [](Call call) {
    return concat(call.all_inputs(), axis_in(call.integer("axis"), call.input(0).rank()));
  });
  add("Pad", pad_node);
  add("Expand", [](Call call) {
    return broadcast_to(call.input(0),
                        broadcast_shapes(call.input(0).shape, call.known_integers(1)));
  });
  add("Tile", tile);
  add("DepthToSpace", [](Call call) { return shuffle_pixels(call, true); });
  add("SpaceToDepth", [](Call call) { return shuffle_pixels(call, false); });
  add("Shape", shape_node);
  add("Size",
      [](Call call) { return call.build.number(double(call.input(0).size()), Dtype::int64); });
  add("ConstantOfShape", constant_of_shape);
  add("Range", range);
  add("Trilu", triangle);
}

}  // namespace headrace::detail::model
