// Follows the greatest magnitude of a tensor's integers through each operation.
#include "model/integers.hpp"

#include <algorithm>
#include <cmath>

#include "base/dtype_info.hpp"

namespace headrace::detail::model {

bool holds_integers(const Tensor& tensor) { return dtype_info(tensor.type).numpy_code[0] != 'f'; }

std::pair<double, double> range_of(Dtype type) {
  const double count = std::ldexp(1, 8 * int(size_of(type)));
  const double least = dtype_info(type).numpy_code[0] == 'i' ? -count / 2 : 0;
  return {least, least + count - 1};
}

Tensor labelled(Tensor tensor, Dtype type) {
  tensor.type = type;
  tensor.is_truth = false;
  if (holds_integers(tensor)) tensor.bound = std::min(tensor.bound, range_of(type).second + 1);
  return tensor;
}

double bound_of(const std::vector<double>& values) {
  double bound = 0;
  for (const double value : values) bound = std::max(bound, std::abs(value));
  return bound;
}

double bound_after(Op op, double a, double b) {
  switch (op) {
    case Op::add:
    case Op::subtract: return a + b;
    case Op::multiply: return a == 0 || b == 0 ? 0 : a * b;
    case Op::minimum:
    case Op::maximum:
    case Op::where: return std::max(a, b);
    case Op::fmod: return b;
    case Op::divide:
    case Op::negate:
    case Op::abs:
    case Op::copysign:
    case Op::floor:
    case Op::trunc: return a;
    default: return compares(op) ? 1 : std::numeric_limits<double>::infinity();
  }
}

bool may_be_rounded(const Tensor& tensor) {
  return holds_integers(tensor) && tensor.bound > greatest_exact_integer;
}

bool shows_rounding(Op op, const Tensor& a, const Tensor& b) {
  if (!may_be_rounded(a) && !may_be_rounded(b)) return false;
  if (op == Op::divide || op == Op::fmod || op == Op::floor) return true;
  return (op == Op::add || op == Op::subtract || compares(op)) &&
         2 * std::min(a.bound, b.bound) > greatest_exact_integer;
}

}  // namespace headrace::detail::model
