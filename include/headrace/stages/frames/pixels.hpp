// What is done to a single pixel, in float64: by `correct` and `threshold`, and by the stages that
// measure spots.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>

namespace headrace::detail {

// Dark and flat-field correction.
struct Calibration {
  // One pixel's dark and flat.
  struct Values {
    double dark;
    double flat;

    HEADRACE_FN bool masks() const { return !(flat > 1e-150 && flat < 1e150 && is_finite(dark)); }
    HEADRACE_FN double apply(double pixel) const { return masks() ? 0 : (pixel - dark) / flat; }
  };

  Array<double> dark;
  Array<double> flat;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(dark, {.name = "dark",
                   .help = "What is subtracted from each pixel: a number or a frame",
                   .along = Along::input});
    declare(flat, {.name = "flat",
                   .help = "What each is then divided by; a pixel whose flat is 0 is masked",
                   .along = Along::input});
  }

  HEADRACE_FN const char* check(Shape frame) const {
    if (dark.size() > 1 && !dark.matches(frame)) {
      return "`dark` has another shape than a frame; give one number, or one for each pixel";
    }
    if (flat.size() > 1 && !flat.matches(frame)) {
      return "`flat` has another shape than a frame; give one number, or one for each pixel";
    }
    return nullptr;
  }

  HEADRACE_FN Values at(u32 index) const {
    return {dark.value_or(index, 0), flat.value_or(index, 1)};
  }

  // The same in two steps, for a loop: what all pixels share, and then what is the pixel's own.
  HEADRACE_FN Values common() const {
    return {dark.size() == 1 ? dark[0] : 0, flat.size() == 1 ? flat[0] : 1};
  }
  HEADRACE_FN void load(u64 index, bool exists, Values& values) const {
    if (exists && dark.size() > 1) values.dark = dark.data()[index];
    if (exists && flat.size() > 1) values.flat = flat.data()[index];
  }
};

// A threshold.
struct Cutoff {
  enum class Mode : u8 { keep, subtract };

  double level = -infinity;
  Mode mode = Mode::keep;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(level,
            {.name = "threshold", .help = "Pixels at or below this become 0", .max = largest});
    declare(mode, {.name = "threshold_mode",
                   .help = "Whether the others keep their value, or have the threshold subtracted",
                   .choices = "keep|subtract"});
  }

  // NaN stays NaN.
  HEADRACE_FN double apply(double pixel) const {
    const bool is_set = level != -infinity;
    const double subtracted = is_set && mode == Mode::subtract ? level : 0;
    return is_set && pixel <= level ? 0 : pixel - subtracted;
  }
};

// A pixel's weight in a centroid: the calibration, and then the threshold.
struct PixelWeights {
  Calibration calibration;
  Cutoff cutoff;

  template <class Declare>
  void parameters(Declare& declare) {
    calibration.parameters(declare);
    cutoff.parameters(declare);
  }

  // Whether every pixel is treated alike, and none is divided or masked.
  HEADRACE_FN bool is_plain() const {
    return calibration.dark.size() <= 1 && calibration.flat.size() == 0 &&
           !calibration.common().masks();
  }

  // The same weights in integers, for pixels of up to 16 bits.
  struct IntegerWeights {
    bool is_exact;   // otherwise the rest means nothing
    i32 threshold;   // pixels at or below this weigh nothing
    i32 subtracted;  // and the others this much less than their value
  };

  HEADRACE_FN IntegerWeights in_integers() const {
    constexpr double most = 1 << 20;
    const double dark = calibration.common().dark;
    const bool subtracts = all_of(cutoff.level != -infinity, cutoff.mode == Cutoff::Mode::subtract);
    const auto narrowed = [=](double x) { return i32(lesser(greater(-most, x), most)); };
    const i32 integer_dark = narrowed(dark);
    const i32 level = -narrowed(ceiling(-cutoff.level));
    return {
        all_of(is_plain(), integer_dark == dark, integer_dark<most / 2, integer_dark> - most / 2,
               !subtracts || level == cutoff.level),
        integer_dark + level, integer_dark + (subtracts ? level : 0)};
  }

  // Whether a pixel is surely below the threshold. Most of a frame's are, and need no division.
  HEADRACE_FN bool is_dim(double pixel, Calibration::Values values) const {
    const double factor = cutoff.level >= 0 ? 0.999 * cutoff.level : not_a_number;
    return pixel - values.dark <= factor * values.flat;
  }

  // For a pixel that is not masked.
  HEADRACE_FN double weigh(double pixel, Calibration::Values values) const {
    return cutoff.apply(quotient(pixel - values.dark, values.flat));
  }
};

}  // namespace headrace::detail
