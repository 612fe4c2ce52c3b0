// The `threshold` stage: zeroes the pixels at or below a level.
#pragma once

#include <headrace/stages/frames/pixels.hpp>

namespace headrace {

struct Threshold {
  static constexpr const char* help = "Zeroes the pixels at or below a threshold";

  detail::Cutoff cutoff;

  template <class Declare>
  void parameters(Declare& declare) {
    cutoff.parameters(declare);
  }

  template <class Sample>
  HEADRACE_FN detail::Real<Sample> map(Sample pixel) const {
    return detail::Real<Sample>(cutoff.apply(double(pixel)));
  }
};

}  // namespace headrace
