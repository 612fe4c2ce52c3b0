// The functions that networks call most, in the form that is quickest on each processor.
#pragma once

#include <cmath>
#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

template <class Real>
HEADRACE_FN Real exponential(Real x) {
  return std::exp(x);
}

template <class Real>
HEADRACE_FN Real sigmoid(Real x) {
#ifdef __CUDA_ARCH__
  // The exact division branches. This one is within two units of the last place.
  if constexpr (is_same<Real, float>) return __fdividef(1.0F, 1.0F + exponential(-x));
#endif
  return 1 / (1 + exponential(-x));
}

template <class Real>
HEADRACE_FN Real hyperbolic_tangent(Real x) {
  return std::tanh(x);
}

}  // namespace headrace::detail
