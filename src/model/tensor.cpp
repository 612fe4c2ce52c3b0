// Works out the shapes and strides of views, and checks them against the limits.
#include "model/tensor.hpp"

#include <algorithm>
#include <numeric>

#include "base/record_type.hpp"
#include "base/text.hpp"

namespace headrace::detail::model {

void check_limit(u64 count, u64 limit, const char* what) {
  if (count <= limit) return;
  throw ModelError("needs " + number_text(count) + " " + what + ", past the limit of " +
                   number_text(limit));
}

Dims dense_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (u64 axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Layout layout_in(const Tensor& tensor, u32 first, u32 limit) {
  Layout layout;
  for (u32 axis = first; axis < limit; ++axis)
    layout.append(u32(tensor.shape[axis]), tensor.strides[axis]);
  return layout;
}

Layout whole_layout(const Tensor& tensor) { return layout_in(tensor, 0, tensor.rank()); }

std::optional<Dims> strides_for(const Dims& shape, Layout layout) {
  Dims strides(shape.size());
  for (u64 axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    auto& [length, stride] = layout.axes.back();
    if (length % shape[axis] != 0) return std::nullopt;
    strides[axis] = stride;
    stride *= shape[axis];
    length /= u32(shape[axis]);
    if (length == 1) layout.axes.pop_back();
  }
  return strides;
}

u64 count_of(const Dims& shape) {
  constexpr u64 most = u64{1} << 40;
  check_limit(shape.size(), max_axes, "axes");
  u64 size = 1;
  for (const i64 length : shape) {
    if (length < 0 || u64(length) > max_constant_values ||
        __builtin_mul_overflow(size, std::max<u64>(length, 1), &size) || size > most) {
      throw ModelError("would have a tensor of " + shape_text(shape) + ", which cannot be held");
    }
  }
  return std::ranges::count(shape, 0) != 0 ? 0 : size;
}

u64 Tensor::size() const { return count_of(shape); }

std::string shape_text(const Dims& shape) {
  if (shape.size() > max_axes) return number_text(shape.size()) + " axes";
  std::vector<std::string> lengths;
  for (const i64 length : shape) lengths.push_back(number_text(length));
  return shape.empty() ? "one value" : joined(lengths, " x ");
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Dims shape = a;
  for (u64 axis = 0; axis < b.size(); ++axis) {
    i64& length = shape[a.size() - b.size() + axis];
    if (length != b[axis] && length != 1 && b[axis] != 1)
      throw ModelError("cannot broadcast " + shape_text(a) + " with " + shape_text(b));
    if (length == 1) length = b[axis];
  }
  return shape;
}

Tensor broadcast_to(Tensor tensor, const Dims& shape) {
  count_of(shape);
  if (broadcast_shapes(tensor.shape, shape) != shape)
    throw ModelError("cannot broadcast " + shape_text(tensor.shape) + " to " + shape_text(shape));
  while (tensor.rank() < shape.size()) tensor = unsqueeze(tensor, 0);
  for (u32 axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] == 1) tensor.strides[axis] = 0;
  }
  tensor.shape = shape;
  return tensor;
}

Tensor transpose(const Tensor& tensor, const Dims& order) {
  Dims all(tensor.rank());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(order, all))
    throw ModelError("has an order of axes that does not suit " + shape_text(tensor.shape));
  Tensor result = tensor;
  for (u32 axis = 0; axis < tensor.rank(); ++axis) {
    result.shape[axis] = tensor.shape[order[axis]];
    result.strides[axis] = tensor.strides[order[axis]];
  }
  return result;
}

Tensor slice(Tensor tensor, u32 axis, i64 first, i64 count, i64 step) {
  if (count <= 1) step = 1;
  if (count == 0) first = 0;
  const i64 length = axis < tensor.rank() ? tensor.shape[axis] : -1;
  const auto is_inside = [&](i64 index) { return index >= 0 && index < length; };
  if (count < 0 || count > length ||
      (count != 0 && (!is_inside(first) || step > length || step < -length ||
                      !is_inside(first + (count - 1) * step)))) {
    throw ModelError("reads past the end of " + shape_text(tensor.shape));
  }
  tensor.offset += first * tensor.strides[axis];
  tensor.shape[axis] = count;
  tensor.strides[axis] *= step;
  return tensor;
}

Tensor unsqueeze(Tensor tensor, u32 axis) {
  check_limit(tensor.rank() + 1, max_axes, "axes");
  if (axis > tensor.rank())
    throw ModelError("names an axis that " + shape_text(tensor.shape) + " lacks");
  tensor.shape.insert(tensor.shape.begin() + axis, 1);
  tensor.strides.insert(tensor.strides.begin() + axis, 0);
  return tensor;
}

std::vector<i32> offsets_of(const Tensor& tensor) {
  check_limit(tensor.size(), max_constant_values, "values in one tensor");
  if (tensor.size() == 0) return {};
  std::vector<i32> offsets = whole_layout(tensor).offsets(0, u32(tensor.size()));
  for (i32& offset : offsets) offset += i32(tensor.offset);
  return offsets;
}

Tensor numbered(const Dims& shape) {
  check_limit(count_of(shape), max_constant_values, "values in one tensor");
  return {0, 0, shape, dense_strides(shape)};
}

}  // namespace headrace::detail::model
