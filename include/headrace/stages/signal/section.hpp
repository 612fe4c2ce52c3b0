// A second-order section of a recursive filter, and what it does to its state over many samples.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>

namespace headrace::detail {

// A section's state in the transposed direct form II, as in SciPy's `zi`.
struct Delays {
  double first;
  double second;
};

// With no input, a sample multiplies the state by a matrix `c I + N`, where `c` is the mean of the
// poles and `N N = d I`. Its powers are therefore `p I + q N`, and multiply much as complex numbers
// do. Unlike the matrix's own entries, `p` and `q` do not cancel where the poles lie near 1.
//
// A `ModalState` is the state in the basis in which `N` takes `(u, v)` to `(v, d u)`.
struct alignas(16) ModalState {
  double u;
  double v;

  friend HEADRACE_FN ModalState operator+(ModalState a, ModalState b) {
    return {a.u + b.u, a.v + b.v};
  }
};

struct Transition {
  double p;
  double q;
  double d;

  HEADRACE_FN ModalState operator()(ModalState mode) const {
    return {add_product(p * mode.u, q, mode.v), add_product(p * mode.v, d * q, mode.u)};
  }

  friend HEADRACE_FN Transition operator*(Transition a, Transition b) {
    return {add_product(a.p * b.p, a.d * a.q, b.q), add_product(a.p * b.q, a.q, b.p), a.d};
  }

  HEADRACE_FN Transition power(u32 exponent) const {
    Transition result = exponent % 2 != 0 ? *this : Transition{1, 0, d};
    Transition square = *this;
    HEADRACE_ROLLED
    while ((exponent /= 2) != 0) {
      square = square * square;
      if (exponent % 2 != 0) result = result * square;
    }
    return result;
  }
};

struct Section {
  double b0;
  double b1;
  double b2;
  double a1;
  double a2;

  // The output for one more sample.
  HEADRACE_FN double step(double sample, Delays& delays) const {
    const double output = add_product(delays.first, b0, sample);
    delays = {add_product(add_product(delays.second, b1, sample), -a1, output),
              add_product(b2 * sample, -a2, output)};
    return output;
  }

  // The same for a sample of 0.
  HEADRACE_FN double ring(Delays& delays) const {
    const double output = delays.first;
    delays = {add_product(delays.second, -a1, output), -a2 * output};
    return output;
  }

  // Over one sample. `d` is `c c - a2`, in a form whose terms are small where it is.
  HEADRACE_FN Transition transition() const {
    return {centre(), 1, (centre() - 1) * (centre() + 1) + (1 - a2)};
  }

  HEADRACE_FN ModalState mode_of(Delays delays) const {
    return {delays.first, add_product(delays.second, centre(), delays.first)};
  }
  HEADRACE_FN Delays delays_of(ModalState mode) const {
    return {mode.u, add_product(mode.v, -centre(), mode.u)};
  }

 private:
  HEADRACE_FN double centre() const { return -a1 / 2; }
};

// Stores a filter's output, and returns 1 if that is not finite.
template <class Real>
HEADRACE_FN u32 store_output(Real& place, double output) {
  const auto rounded = Real(output);
  place = rounded;
  return u32{rounded * 0 != 0};
}

// Whether any member has stored such an output, in which case the result is flagged.
template <class Team, class T>
HEADRACE_FN bool flag_faults(Team team, Out<T> out, u32 faults) {
  const bool found = team.any(faults != 0);
  if (found) out.flag(RecordFlag::has_nan);
  return found;
}

}  // namespace headrace::detail
