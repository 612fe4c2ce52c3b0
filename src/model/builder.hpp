// The few operations on tensors that every operator of a model is written with. An operation on
// constants gives a constant, and any other adds a step to the program.
#pragma once

#include "model/tensor.hpp"

namespace headrace::detail::model {

// It throws `ModelError` for shapes that do not fit or are past a limit.
class Builder {
 public:
  // An element of one of several tensors, counted in row-major order.
  struct Pick {
    u32 source;
    u32 index;
  };

  // Something that loading a model uses up.
  struct Allowance {
    const char* what;
    u64 limit;
    u64 used = 0;
  };

  // The time and the memory that a model may take to load are in proportion to `most_values`, the
  // size of the largest computed tensor, and to the count of `weights` that the model brings.
  Builder(u64 most_values, u64 weights);

  void spend(Allowance& allowance, u64 count);
  // Once an allowance has run out, there is no point in going on.
  bool is_spent() const { return is_spent_; }
  // Refuses a shape that no tensor may have, even an empty one or a mere view.
  void check_size(const Dims& shape) const;
  // Comes before filling a table with an entry for each element. Returns their count.
  u64 claim(const Dims& shape);

  // For the steps that are added from now on.
  void set_name(std::string name) { name_ = std::move(name); }

  Tensor input(const std::string& name, const Dims& shape, Dtype type);
  void output(const std::string& name, const Tensor& tensor);
  // Data, which new weights may replace while the program runs.
  Tensor constant(const Dims& shape, std::vector<double> values, Dtype type = Dtype::float32);
  // A scalar that becomes part of the code, such as an attribute or the 0 of a ReLU.
  Tensor number(double value, Dtype type = Dtype::float32);

  // An empty tensor counts as a constant.
  bool is_constant(const Tensor& tensor) const;
  // Of a constant, in row-major order.
  std::vector<double> values(const Tensor& tensor);

  Tensor reshape(const Tensor& tensor, const Dims& shape);
  // Element by element, with broadcasting. Neighbouring calls fuse. The result has `type`, or else
  // that of the first argument, or for `where` of the second.
  Tensor apply(Op op, const std::vector<Tensor>& arguments, std::optional<Dtype> type = {});
  // Combines the last `axes` axes away, by `add`, `multiply`, `minimum` or `maximum`.
  Tensor reduce(Op combine, const Tensor& tensor, u32 axes);
  // `reduce(add, a * b, axes)` with broadcasting, for matrices and convolutions of any size. It is
  // quickest if one of the two is a constant.
  Tensor dot(const Tensor& a, const Tensor& b, u32 axes);
  // Any other rearrangement that is known beforehand, with a pick for each element of `shape`. It
  // costs nothing if the picks turn out to be evenly spaced. The type is the first source's.
  Tensor gather(const Dims& shape, const std::vector<Tensor>& sources,
                const std::vector<Pick>& picks);
  // The elements of `table` along `axis` that `indices` name at run time. `indices` and `table`
  // without that axis are broadcast together. An index is clamped to the axis.
  Tensor lookup(const Tensor& table, u32 axis, const Tensor& indices);

  Program finish() && { return std::move(program_); }

 private:
  Tensor new_tensor(const Dims& shape, Dtype type, Buffer buffer);
  Tensor copy(const Tensor& tensor);
  Tensor dense(const Tensor& tensor);
  Tensor add_step(Step step, const Expression& expression, std::vector<Tensor> arguments,
                  u32 summed_axes, Dtype type);
  Tensor bounded(Tensor result, Op combine, const Tensor& summand);
  void check_exact(const Tensor& tensor) const;
  std::vector<double> fold(const Step& step) const;
  void append(Step step);

  Program program_;
  std::string name_;
  std::vector<u8> is_number_;                  // by buffer
  std::vector<std::optional<u32>> producers_;  // by buffer: its step
  u64 most_values_;
  u64 most_constants_;  // in one tensor
  Allowance tensors_;
  Allowance constants_;
  Allowance claims_;
  Allowance gathered_;
  Allowance folding_;
  bool is_spent_ = false;
};

}  // namespace headrace::detail::model
