// Works with layouts, and answers questions about steps.
#include "model/program.hpp"

#include <algorithm>
#include <set>

namespace headrace::detail::model {

void Layout::append(u32 length, i64 stride) {
  if (length == 1) return;
  if (!axes.empty() && axes.back().stride == stride * length) {
    axes.back() = {axes.back().length * length, stride};
  } else {
    axes.push_back({length, stride});
  }
}

i64 Layout::at(u64 index) const {
  i64 offset = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    offset += i64(index % axis->length) * axis->stride;
    index /= axis->length;
  }
  return offset;
}

std::vector<i32> Layout::offsets(u32 first, u32 count) const {
  std::vector<i32> all(count);
  if (axes.empty()) return all;
  const auto [length, stride] = axes.back();
  for (u32 i = 0; i < count;) {
    i64 offset = at(first + i);
    for (u32 left = length - (first + i) % length; left != 0 && i < count; --left, offset += stride)
      all[i++] = i32(offset);
  }
  return all;
}

bool Layout::varies() const {
  return std::ranges::any_of(axes, [](const Axis& axis) { return axis.stride != 0; });
}

// Each axis, from the fastest, is as long as the offsets keep its stride.
std::optional<Layout> layout_of(std::span<const i32> offsets) {
  Layout layout;
  for (u64 step = 1; step < offsets.size(); step *= layout.axes[0].length) {
    const u64 left = offsets.size() / step;
    const i64 stride = i64{offsets[step]} - offsets[0];
    u32 length = 2;
    while (length < left && offsets[length * step] == offsets[0] + length * stride) ++length;
    if (left % length != 0) return std::nullopt;
    layout.axes.insert(layout.axes.begin(), {length, stride});
  }
  const auto is_shifted = [&](i32 own, i32 given) { return own + i64{offsets[0]} == given; };
  if (!std::ranges::equal(layout.offsets(0, u32(offsets.size())), offsets, is_shifted))
    return std::nullopt;
  return layout;
}

std::optional<Nest> nest_of(const std::vector<Layout>& layouts, u64 size) {
  std::set<u64, std::greater<>> steps{1, size};  // between neighbours along each axis
  for (const Layout& layout : layouts) {
    u64 step = size;
    for (const Layout::Axis& axis : layout.axes) steps.insert(step /= axis.length);
  }
  Nest nest{{}, std::vector<Dims>(layouts.size())};
  for (const u64 step : steps) {
    if (step == size) continue;
    if (size % step != 0) return std::nullopt;
    nest.lengths.push_back(i64(size / step));
    for (u64 i = 0; i < layouts.size(); ++i) nest.strides[i].push_back(layouts[i].at(step));
    size = step;
  }
  return nest;
}

std::pair<i64, i64> Operand::span() const {
  i64 least = offset;
  i64 most = offset + reach;
  for (const Layout* layout : {&kept, &summed}) {
    for (const auto [length, stride] : layout->axes)
      (stride < 0 ? least : most) += (length - 1) * stride;
  }
  return {least, most};
}

std::vector<Operand> Step::operands() const {
  std::vector<Operand> all = summand.operands;
  all.insert(all.end(), result.operands.begin(), result.operands.end());
  return all;
}

std::vector<u32> Step::sources() const {
  std::set<u32> buffers(gathered.begin(), gathered.end());
  for (const Operand& operand : operands()) buffers.insert(operand.buffer);
  for (const Place& place : places) buffers.insert(place.buffer);
  return {buffers.begin(), buffers.end()};
}

std::optional<Nest> Step::kept_nest() const {
  std::vector<Layout> layouts;
  for (const Operand& operand : operands()) layouts.push_back(operand.kept);
  return nest_of(layouts, size);
}

std::optional<Nest> Step::summed_nest() const {
  std::vector<Layout> layouts;
  for (const Operand& operand : summand.operands) layouts.push_back(operand.summed);
  return nest_of(layouts, std::max(depth, 1U));
}

bool Step::is_product() const {
  static const Expression product{
      {{.op = Op::operand}, {.op = Op::operand, .operand = 1}, {.op = Op::multiply, .of = {0, 1}}}};
  return depth != 0 && combine == Op::add && summand.expression == product;
}

}  // namespace headrace::detail::model
