// A line's flux and first moments, for the stages that need no more.
#pragma once

#include <headrace/stages/frames/moments.hpp>

namespace headrace::detail {

struct FirstMoments {
  double flux;
  double x;
  double y;

  HEADRACE_FN FirstMoments operator+(const FirstMoments& other) const {
    return {flux + other.flux, x + other.x, y + other.y};
  }
};

template <class Sample>
struct FirstMomentSummer {
  // Adds the record's flags that the pixels earn to `doubts`.
  HEADRACE_FN FirstMoments operator()(const PixelLine& line, u32& doubts) const {
    if constexpr (sizeof(Sample) <= 2) {
      if (integers.is_exact && line.count <= batch) return sum_in_integers(line, doubts);
    }
    const Moments sums = MomentSummer<Sample>(in, weights, saturation)(line);
    doubts |= sums.record_flags();
    return {sums.flux, sums.x, sums.y};
  }

  In<Sample> in;
  const PixelWeights& weights;
  PixelWeights::IntegerWeights integers;
  double saturation;

 private:
  static constexpr u32 batch = 8;
  // Below every sample and every integer threshold.
  static constexpr i32 no_pixel = -(1 << 30);

  // In integers, a short line of small samples takes a third of the instructions.
  HEADRACE_FN FirstMoments sum_in_integers(const PixelLine& line, u32& doubts) const {
    const Sample* samples = in.data() + (line.first - in.offset());
    i32 flux = 0;
    i32 moment = 0;
    i32 brightest = no_pixel;
    HEADRACE_UNROLL
    for (u32 k = 0; k < batch; ++k) {
      const i32 pixel = k < line.count ? samples[u64{k} * line.stride] : no_pixel;
      brightest = greater(brightest, pixel);
      const i32 weight = pixel > integers.threshold ? pixel - integers.subtracted : 0;
      flux += weight;
      moment += weight * i32(k);
    }
    doubts |= brightest >= saturation ? RecordFlag::saturated : 0;
    const double along = flux * line.along + moment * line.step;
    const double across = flux * line.across;
    return {double(flux), line.is_column ? across : along, line.is_column ? along : across};
  }
};

}  // namespace headrace::detail
