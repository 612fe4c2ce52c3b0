// A tensor as a view of a buffer, and the other views of it that cost no step.
#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "model/program.hpp"

namespace headrace::detail::model {

class Builder;

// Element (i, j, ...) is value `offset + i * strides[0] + j * strides[1] + ...` of a buffer. Any
// strides that stay within the buffer will do, so a transpose, a slice, a broadcast or a
// convolution's windows are the same buffer with other strides, and cost nothing.
struct Tensor {
  u32 buffer = 0;
  i64 offset = 0;
  Dims shape;
  Dims strides;
  // Only a label: all values are held as floating-point numbers. A truth value is a uint8.
  Dtype type = Dtype::float32;
  Builder* builder = nullptr;
  bool is_narrow = false;  // its integers have four bits, and the label of eight
  bool is_truth = false;   // ONNX calls its uint8 values bool
  // No integer in it has a greater magnitude. This tells whether the program needs float64.
  double bound = std::numeric_limits<double>::infinity();
  // A sequence of tensors is an empty tensor with these.
  std::shared_ptr<const std::vector<Tensor>> items = nullptr;

  u32 rank() const { return u32(shape.size()); }
  u64 size() const;
};

// All that follows throws `ModelError` for shapes that do not fit or are past a limit.

// `what` names the things that are counted.
void check_limit(u64 count, u64 limit, const char* what);
// The product of the lengths, which must not be negative.
u64 count_of(const Dims& shape);
// Such as "1 x 3 x 8".
std::string shape_text(const Dims& shape);
// As NumPy's functions of these names.
Dims broadcast_shapes(const Dims& a, const Dims& b);
Tensor broadcast_to(Tensor tensor, const Dims& shape);
Tensor transpose(const Tensor& tensor, const Dims& order);
// `count` elements along `axis`, from `first` and `step` apart.
Tensor slice(Tensor tensor, u32 axis, i64 first, i64 count, i64 step = 1);
// With a new axis of length 1 before `axis`.
Tensor unsqueeze(Tensor tensor, u32 axis);

// In row-major order.
Dims dense_strides(const Dims& shape);
// Of the tensor's axes from `first` up to `limit`, or of all.
Layout layout_in(const Tensor& tensor, u32 first, u32 limit);
Layout whole_layout(const Tensor& tensor);
// The strides with which `shape` has this layout. Empty if an axis would need two.
std::optional<Dims> strides_for(const Dims& shape, Layout layout);

// The offset of each element, in row-major order.
std::vector<i32> offsets_of(const Tensor& tensor);
// A tensor of no buffer, whose offsets count its elements. Views of it give picks for a `gather`.
Tensor numbered(const Dims& shape);

}  // namespace headrace::detail::model
