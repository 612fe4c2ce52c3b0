// Python's arithmetic on truth values, integers, reals and complex numbers, in real terms.
//
// Nothing wraps. Each integer has bounds, which tell whether float32 holds it exactly. One that may
// pass 2^53 is a pair of float64s: the nearest to it, and the rest. An integer that has no value,
// such as `1 // 0`, is NaN, and so is whatever is decided from it.
#pragma once

#include "base/dtype_info.hpp"
#include "model/formula/scalar.hpp"

namespace headrace::detail::model::formula {

enum class Kind : u8 { truth, integer, real, complex };
// The float that a quantity's inputs call for. Constants and live values take that of the others.
enum class Width : u8 { any, float32, float64 };
// It holds the limits of 64-bit integers exactly.
using Bound = long double;

// What a quantity inherits from all that it is made of.
struct Origin {
  Origin operator|(Origin other) const {
    return {std::max(width, other.width), has_64_bit_integer || other.has_64_bit_integer,
            may_fail || other.may_fail};
  }

  Width width = Width::any;
  bool has_64_bit_integer = false;
  bool may_fail = false;  // an integer may have had no value
};

struct Quantity {
  bool is_whole() const { return kind <= Kind::integer; }
  bool has_rest() const { return kind != Kind::complex && !second.is_zero(); }
  Scalar imaginary() const { return kind == Kind::complex ? second : value.number(0); }
  Bound reach() const { return std::max(-least, most); }

  Kind kind;
  Scalar value;
  Scalar second;  // the imaginary part, or else the rest
  Origin origin;
  Bound least = 0;  // these two only if it `is_whole`
  Bound most = 0;
};

// Those that take quantities throw `Mistake`.
Quantity truth(Scalar holds, Origin origin);
Quantity real(Scalar value, Origin origin);
Quantity complex(Scalar real_part, Scalar imaginary_part, Origin origin);
// A constant in the draft of `any`.
Quantity whole_number(Scalar any, Bound value);
// An input's number. `part` gives the real number of some type at an offset within it.
Quantity input_of(Dtype dtype, const std::function<Scalar(Dtype, u32)>& part);

// The nearest float to its real part.
Scalar real_part(const Quantity& a);
void require_real(const Quantity& a);
// `result`, or NaN where `a` has failed.
Scalar unless_failed(const Quantity& a, Scalar result);

Quantity add(const Quantity& a, const Quantity& b);
Quantity subtract(const Quantity& a, const Quantity& b);
Quantity negate(const Quantity& a);
Quantity multiply(const Quantity& a, const Quantity& b);
Quantity divide(const Quantity& a, const Quantity& b);
Quantity absolute(const Quantity& a);

// `a // b` and `a % b`.
struct Division {
  Quantity quotient;
  Quantity remainder;
};
Division divide_down(const Quantity& a, const Quantity& b);

// `op` is one of the four comparisons.
Quantity compare(Op op, const Quantity& a, const Quantity& b);
Quantity is_true(const Quantity& a);
Quantity choose(const Quantity& condition, const Quantity& a, const Quantity& b);
// `op` is `minimum` or `maximum`.
Quantity extreme(Op op, const Quantity& a, const Quantity& b);

enum class BitOp : u8 { both, either, one };
Quantity combine_bits(BitOp op, const Quantity& a, const Quantity& b);

}  // namespace headrace::detail::model::formula
