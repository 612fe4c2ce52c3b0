// Integers are held as floating-point numbers. Each tensor's `bound` tells whether float32 will do.
#pragma once

#include "model/builder.hpp"

namespace headrace::detail::model {

// float32 holds every integer up to this one.
inline constexpr double greatest_exact_integer = (1 << 24) - 1;

inline bool compares(Op op) { return op >= Op::less && op <= Op::unequal; }
bool holds_integers(const Tensor& tensor);
// The least and the greatest value of a type of integer.
std::pair<double, double> range_of(Dtype type);
// The same values, which must be ones that the type has.
Tensor labelled(Tensor tensor, Dtype type);

double bound_of(const std::vector<double>& values);
// Of the result, from those of the last two arguments.
double bound_after(Op op, double a, double b);
bool may_be_rounded(const Tensor& tensor);
// Rounding a large integer does no harm while it stays large and is not an output: as an index it
// is out of range anyway, and as a float it would be rounded too. Tells whether `op` can make it
// small.
bool shows_rounding(Op op, const Tensor& a, const Tensor& b);

}  // namespace headrace::detail::model
