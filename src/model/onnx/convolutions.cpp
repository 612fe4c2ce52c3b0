// ONNX's convolutions and poolings. Both read a padded tensor through strides that give its
// windows.
#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

// A window's course along one axis of space.
struct Sweep {
  i64 extent() const { return (kernel - 1) * dilation + 1; }

  i64 length;
  i64 kernel;
  i64 stride;
  i64 dilation;
  i64 before;
  i64 after;
  i64 count = 0;  // of windows
};

using Sweeps = std::vector<Sweep>;

// As the attributes give them, before any `auto_pad`.
Sweeps given_sweeps(const NodeCall& call, const Tensor& x, const Dims& kernel) {
  const u64 axes = kernel.size();
  const Dims strides = call.integers("strides", Dims(axes, 1));
  const Dims dilations = call.integers("dilations", Dims(axes, 1));
  const Dims pads = call.integers("pads", Dims(2 * axes, 0));
  require(axes + 2 == x.rank() && strides.size() == axes && dilations.size() == axes &&
              pads.size() == 2 * axes,
          "has a kernel, strides, dilations or pads that do not suit " + shape_text(x.shape));
  Sweeps sweeps;
  for (u64 i = 0; i < axes; ++i) {
    require(kernel[i] > 0 && strides[i] > 0 && dilations[i] > 0 && x.shape[i + 2] > 0,
            "has a length, a stride or a dilation below 1");
    sweeps.push_back(
        {x.shape[i + 2], kernel[i], strides[i], dilations[i], pads[i], pads[axes + i]});
  }
  return sweeps;
}

std::string automatic_padding(const NodeCall& call) {
  const std::string padding = call.text("auto_pad", "NOTSET");
  require(padding.empty() || padding == "NOTSET" || padding == "VALID" || padding == "SAME_UPPER" ||
              padding == "SAME_LOWER",
          "has the unknown auto_pad " + in_quotes(padding));
  return padding;
}

void share_padding(Sweep& sweep, i64 total, bool has_more_after) {
  sweep.before = has_more_after ? total >> 1 : total - (total >> 1);
  sweep.after = total - sweep.before;
}

Sweeps sweeps_of(const NodeCall& call, const Tensor& x, const Dims& kernel) {
  Sweeps sweeps = given_sweeps(call, x, kernel);
  const std::string padding = automatic_padding(call);
  for (Sweep& sweep : sweeps) {
    if (padding == "VALID") sweep.before = sweep.after = 0;
    if (padding.starts_with("SAME")) {
      const i64 covered =
          (divide_up(sweep.length, sweep.stride) - 1) * sweep.stride + sweep.extent();
      share_padding(sweep, std::max<i64>(covered - sweep.length, 0), padding == "SAME_UPPER");
    }
    const bool rounds_up = call.integer("ceil_mode", 0) != 0;
    const i64 room = sweep.length + sweep.before + sweep.after - sweep.extent() +
                     (rounds_up ? sweep.stride - 1 : 0);
    require(room >= 0 && sweep.before >= 0 && sweep.after >= 0,
            "has a window that does not fit in " + shape_text(x.shape));
    sweep.count = room / sweep.stride + 1;
    // No window starts in the padding at the end.
    if (rounds_up && (sweep.count - 1) * sweep.stride >= sweep.length + sweep.before) --sweep.count;
  }
  return sweeps;
}

// With the axes batch, channel, the windows' places, and the places within a window.
Tensor windows_of(const Tensor& x, const Sweeps& sweeps, double fill) {
  Dims before(2);
  Dims after(2);
  for (const Sweep& sweep : sweeps) {
    before.push_back(sweep.before);
    after.push_back(std::max<i64>(
        (sweep.count - 1) * sweep.stride + sweep.extent() - sweep.length - sweep.before, 0));
  }
  Tensor windows = pad(x, before, after, fill);
  for (u64 i = 0; i < sweeps.size(); ++i) {
    windows.shape.push_back(sweeps[i].kernel);
    windows.strides.push_back(sweeps[i].kernel == 1 ? 0
                                                    : windows.strides[i + 2] * sweeps[i].dilation);
    windows.shape[i + 2] = sweeps[i].count;
    windows.strides[i + 2] *= sweeps[i].count == 1 ? 0 : sweeps[i].stride;
  }
  return windows;
}

Tensor in_groups(Tensor tensor, u32 axis, i64 groups) {
  require(groups > 0 && tensor.shape[axis] % groups == 0,
          "has groups that do not divide " + shape_text(tensor.shape));
  tensor.shape[axis] /= groups;
  tensor.strides.insert(tensor.strides.begin() + axis, tensor.strides[axis] * tensor.shape[axis]);
  tensor.shape.insert(tensor.shape.begin() + axis, groups);
  return tensor;
}

// `weights` has the axes group, output channel, input channel, and the kernel's.
Tensor correlate(const Tensor& x, Tensor weights, const Sweeps& sweeps) {
  const auto axes = u32(sweeps.size());
  require(weights.shape[0] * weights.shape[2] == x.shape[1],
          "has weights for " + number_text(weights.shape[0] * weights.shape[2]) +
              " channels, but gets " + shape_text(x.shape));
  Dims shape{x.shape[0], weights.shape[0] * weights.shape[1]};
  const Tensor windows = unsqueeze(
      move_axis(in_groups(windows_of(x, sweeps, 0), 1, weights.shape[0]), 2, 2 + axes), 2);
  for (const Sweep& sweep : sweeps) {
    shape.push_back(sweep.count);
    weights = unsqueeze(weights, 2);
  }
  return reshape(x.builder->dot(windows, weights, axes + 1), shape);
}

Dims kernel_of(const Tensor& weights) {
  require(weights.rank() >= 3, "has weights with too few axes");
  return {weights.shape.begin() + 2, weights.shape.end()};
}

Tensor with_bias(const NodeCall& call, const Tensor& y) {
  return call.has_input(2) ? y + along_axis(call.input(2), 1, y.rank()) : y;
}

// Along each axis, the results that lie a stride apart are a convolution with every stride-th
// weight, mirrored. Each such phase is a channel of its own, until they are interleaved.
Tensor convolve_transposed(const NodeCall& call) {
  const Tensor& x = call.input(0);
  Sweeps sweeps = given_sweeps(call, x, kernel_of(call.input(1)));
  Tensor weights = move_axis(in_groups(call.input(1), 0, call.integer("group", 1)), 1, 2);
  const std::string padding = automatic_padding(call);
  const Dims extra = call.integers("output_padding", Dims(sweeps.size(), 0));
  const Dims wanted = call.integers("output_shape", Dims{});
  require(extra.size() == sweeps.size() && (wanted.empty() || wanted.size() >= sweeps.size()),
          "has an output_padding or output_shape of too few axes");
  const auto axes = u32(sweeps.size());
  std::vector<std::optional<Dims>> taps(3);
  Dims phases;
  Dims before(2);
  Dims after(2);
  for (u32 i = 0; i < axes; ++i) {
    Sweep& sweep = sweeps[i];
    const i64 whole = (sweep.length - 1) * sweep.stride + extra[i] + sweep.extent();
    if (padding == "VALID") sweep.before = sweep.after = 0;
    if (!wanted.empty() || padding.starts_with("SAME")) {
      const i64 length =
          wanted.empty() ? sweep.length * sweep.stride : wanted[wanted.size() - sweeps.size() + i];
      share_padding(sweep, std::max<i64>(whole - length, 0), padding == "SAME_UPPER");
      if (!wanted.empty()) sweep.after = whole - length - sweep.before;
    }
    const i64 count = whole - sweep.before - sweep.after;
    require(count > 0, "has pads that leave no output");
    const i64 dilation = sweep.stride == 1 ? sweep.dilation : 1;
    const i64 kernel = (sweep.extent() - 1) / (sweep.stride * dilation) + 1;
    for (i64& tap :
         taps.emplace_back(counting(i64(call.build.claim({sweep.stride, kernel})))).value()) {
      const i64 place = tap / kernel + (kernel - 1 - tap % kernel) * sweep.stride * dilation;
      tap = place % sweep.dilation == 0 && place < sweep.extent() ? place / sweep.dilation : -1;
    }
    const i64 overlap = (kernel - 1) * dilation;
    call.build.check_size({sweep.length + overlap, sweep.stride});
    phases.push_back(sweep.stride);
    before.push_back(-sweep.before);
    after.push_back(count + sweep.before - (sweep.length + overlap) * sweep.stride);
    sweep = {sweep.length, kernel, 1, dilation, overlap, overlap, sweep.length + overlap};
  }
  weights = take_along_axes(weights, taps);
  for (u32 i = 0; i < axes; ++i)
    weights = move_axis(in_groups(weights, 3 + 2 * i, phases[i]), 3 + 2 * i, 2 + i);
  Dims shape{weights.shape[0], weights.shape[1] * i64(count_of(phases))};
  shape.insert(shape.end(), weights.shape.begin() + 2 + axes, weights.shape.end());
  Tensor y = correlate(x, reshape(weights, shape), sweeps);
  shape = {y.shape[0], weights.shape[0] * weights.shape[1]};
  for (u32 i = 0; i < axes; ++i) shape.push_back(sweeps[i].count * phases[i]);
  for (u32 i = axes; i-- > 0;)
    y = move_axis(in_groups(y, 1, std::max<i64>(y.shape[1] / phases[i], 1)), 2, 3 + i);
  return with_bias(call, pad(reshape(y, shape), before, after, 0));
}

Sweeps pool_sweeps(const NodeCall& call) {
  return sweeps_of(call, call.input(0), call.integers("kernel_shape"));
}

Tensor window_sums(const Tensor& x, const Sweeps& sweeps) {
  return x.builder->reduce(Op::add, windows_of(x, sweeps, 0), u32(sweeps.size()));
}

// An index counts the elements of the whole input.
Tensors max_pool(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Sweeps sweeps = pool_sweeps(call);
  const auto axes = u32(sweeps.size());
  const Tensor windows = windows_of(x, sweeps, -std::numeric_limits<double>::infinity());
  Tensor greatest = call.build.reduce(Op::maximum, windows, axes);
  greatest.bound = x.bound;
  if (!call.wants_output(1)) return {greatest};
  Dims order = counting(x.rank());
  if (call.integer("storage_order", 0) != 0) std::reverse(order.begin() + 2, order.end());
  const Tensor places = transpose(places_in(call.build, transpose(x, order).shape), order);
  const auto none = double(x.size());
  Tensor spread = greatest;
  for (u32 i = 0; i < axes; ++i) spread = unsqueeze(spread, spread.rank());
  return {greatest,
          call.build.reduce(
              Op::minimum,
              where(less_than(windows, spread), none, windows_of(places, sweeps, none)), axes)};
}

// What `ceil_mode` adds past the pads never counts.
Tensor average_pool(const NodeCall& call) {
  const Sweeps sweeps = pool_sweeps(call);
  const Tensor sums = window_sums(call.input(0), sweeps);
  const bool counts_pads = call.integer("count_include_pad", 0) != 0;
  Tensor divisor = call.build.number(1, sums.type);
  for (u32 i = 0; i < sweeps.size(); ++i) {
    const Sweep& sweep = sweeps[i];
    const i64 least = counts_pads ? -sweep.before : 0;
    const i64 limit = sweep.length + (counts_pads ? sweep.after : 0);
    Dims counts = counting(sweep.count);
    for (i64& count : counts) {
      const i64 first = count * sweep.stride - sweep.before;
      const auto below = [&](i64 place) {
        return std::clamp<i64>(divide_up(place - first, sweep.dilation), 0, sweep.kernel);
      };
      count = below(limit) - below(least);
    }
    if (std::ranges::count(counts, counts[0]) == sweep.count) counts.resize(1);
    divisor = divisor * along_axis(integer_list(call.build, counts), i + 2, sums.rank());
  }
  return sums * (1 / divisor);
}

Dims space_axes(const Tensor& x) {
  const Dims axes = counting(std::max(x.rank(), 2U));
  return {axes.begin() + 2, axes.end()};
}

template <class Sum>
Tensor norm_pool(const NodeCall& call, Sum sum) {
  const auto order = double(call.integer("p", 2));
  return compute(Op::pow,
                 {sum(compute(Op::pow, {compute(Op::abs, {call.input(0)}), order})), 1 / order});
}

}  // namespace

Tensor convolve(const NodeCall& call, const Tensor& x, const Tensor& weights) {
  const Sweeps sweeps = sweeps_of(call, x, kernel_of(weights));
  return correlate(x, in_groups(weights, 0, call.integer("group", 1)), sweeps);
}

void add_convolutions(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const char* name, auto output) { operators[name] = single(output); };
  add("Conv",
      [](Call call) { return with_bias(call, convolve(call, call.input(0), call.input(1))); });
  add("ConvTranspose", convolve_transposed);
  operators["MaxPool"] = max_pool;
  add("AveragePool", average_pool);
  add("LpPool", [](Call call) {
    return norm_pool(call, [&](const Tensor& x) { return window_sums(x, pool_sweeps(call)); });
  });
  add("GlobalMaxPool",
      [](Call call) { return reduce_over(Op::maximum, call.input(0), space_axes(call.input(0))); });
  add("GlobalAveragePool",
      [](Call call) { return mean_over(call.input(0), space_axes(call.input(0))); });
  add("GlobalLpPool", [](Call call) {
    return norm_pool(call, [](const Tensor& x) { return reduce_over(Op::add, x, space_axes(x)); });
  });
}

}  // namespace headrace::detail::model
