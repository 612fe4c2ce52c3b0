// The `correct` stage: dark and flat-field correction.
#pragma once

#include <headrace/stages/frames/pixels.hpp>

namespace headrace {

struct Correct {
  static constexpr const char* help = "Gives (pixel - dark) / flat";

  detail::Calibration calibration;

  template <class Declare>
  void parameters(Declare& declare) {
    calibration.parameters(declare);
  }

  HEADRACE_FN const char* check(Shape frame) const { return calibration.check(frame); }

  // Such a pixel does not flag its frame.
  HEADRACE_FN bool masks(u32 index) const { return calibration.at(index).masks(); }

  template <class Sample>
  HEADRACE_FN detail::Real<Sample> map(Sample pixel, u32 index) const {
    return detail::Real<Sample>(calibration.at(index).apply(double(pixel)));
  }
};

}  // namespace headrace
