// Image moments: the weighted sums over pixels that give a spot's centroid and width.
#pragma once

#include <headrace/stages/common/flags.hpp>
#include <headrace/stages/frames/pixels.hpp>
#include <headrace/stages/frames/spot.hpp>

namespace headrace::detail {

// The whole pixels whose centres lie in a window, and its own centre, which may be fractional.
struct Window {
  u32 left;
  u32 top;
  u32 width;
  u32 height;
  double centre_x;
  double centre_y;

  // Whether a point, which counts from the centre, lies on one of the pixels. NaN does not.
  HEADRACE_FN bool holds(double x, double y) const {
    const double from_left = x + (centre_x + 0.5 - left);
    const double from_top = y + (centre_y + 0.5 - top);
    return all_of(from_left >= 0, from_left <= width, from_top >= 0, from_top <= height);
  }
};

// Evenly spaced pixels of one row or one column.
struct PixelLine {
  u32 first;  // in the frame
  u32 stride;
  u32 count;
  double along;  // where the first lies in the line's direction
  double step;
  double across;
  bool is_column;
};

struct Moments {
  double flux = 0;
  double x = 0;
  double y = 0;
  double xx = 0;
  double yy = 0;
  double xy = 0;
  double maximum = -infinity;
  u32 saturated = 0;
  u32 not_finite = 0;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(flux, "flux");
  }

  HEADRACE_FN Moments operator+(const Moments& other) const {
    return {flux + other.flux,
            x + other.x,
            y + other.y,
            xx + other.xx,
            yy + other.yy,
            xy + other.xy,
            greater(maximum, other.maximum),
            saturated + other.saturated,
            not_finite + other.not_finite};
  }

  HEADRACE_FN u32 record_flags() const {
    return (saturated != 0 ? RecordFlag::saturated : 0) |
           (not_finite != 0 ? RecordFlag::has_nan : 0);
  }

  // Every member gets the warp's sums.
  template <class WarpTeam>
  HEADRACE_FN Moments summed_over([[maybe_unused]] WarpTeam warp) const {
    if constexpr (WarpTeam::size() == 1) {
      return *this;
    } else {
      double own[8] = {flux, x, y, xx, yy, xy};
      const double sum = warp.sum_eight(own);
      const auto sum_of = [=](u32 number) { return warp.shuffle(sum, 4 * number); };
      return {sum_of(0), sum_of(1),           sum_of(2),           sum_of(3),           sum_of(4),
              sum_of(5), -warp.min(-maximum), warp.sum(saturated), warp.sum(not_finite)};
    }
  }

  // The same for a list that all members can read. On a GPU, neighbouring threads take neighbouring
  // words of it, so each has one field. It combines them in all three ways, of which one counts.
  template <class WarpTeam>
  HEADRACE_FN static Moments total_of([[maybe_unused]] WarpTeam warp, const Moments* list,
                                      u32 count) {
    if constexpr (WarpTeam::size() == 1) {
      return fold(list, count, Plus{});
    } else {
      constexpr u32 fields = sizeof(Moments) / sizeof(double);
      const auto* words = reinterpret_cast<const double*>(list);
      // Each of several ways waits only for its own last word.
      constexpr u32 ways = 4;
      double sums[ways] = {};
      double greatest[ways] = {-infinity, -infinity, -infinity, -infinity};
      u64 counts = 0;
      for (u32 first = 0; first < count * fields; first += ways * warp.size()) {
        HEADRACE_UNROLL
        for (u32 way = 0; way < ways; ++way) {
          const u32 at = first + way * warp.size() + warp.rank();
          const bool exists = at < count * fields;
          const double word = exists ? words[at] : 0;
          sums[way] += word;
          greatest[way] = all_of(exists, word > greatest[way]) ? word : greatest[way];
          counts += bit_cast<u64>(word);
        }
      }
      double sum = fold(sums, ways, Plus{});
      double most = fold(greatest, ways, Greater{});
      HEADRACE_UNROLL
      for (u32 apart = fields; apart < warp.size(); apart *= 2) {
        sum += warp.shuffle(sum, warp.rank() ^ apart);
        most = greater(most, warp.shuffle(most, warp.rank() ^ apart));
        counts += warp.shuffle(counts, warp.rank() ^ apart);
      }
      const auto sum_of = [=](u32 field) { return warp.shuffle(sum, field); };
      counts = warp.shuffle(counts, 7);
      return {sum_of(0),
              sum_of(1),
              sum_of(2),
              sum_of(3),
              sum_of(4),
              sum_of(5),
              warp.shuffle(most, 6),
              u32(counts),
              u32(counts >> 32)};
    }
  }

  // For sums about the window's centre. `number` is its place in the list, and `frame_flags` are
  // those that the frame came with.
  HEADRACE_FN Centroid centroid(u32 number, const Window& window, u32 frame_flags) const {
    Centroid spot{number, 0, window.centre_x, window.centre_y, flux, 0, 0, 0, maximum, saturated};
    spot.flags = earlier_flags(frame_flags);
    if (saturated != 0) spot.flags |= CentroidFlag::saturated;
    if (not_finite != 0) spot.flags |= CentroidFlag::has_nan;
    if (!(flux > 0)) return spot.flags |= CentroidFlag::no_flux, spot;
    const double mean_x = quotient(x, flux);
    const double mean_y = quotient(y, flux);
    const double variance_x = central_moment(quotient(xx, flux), mean_x * mean_x);
    const double variance_y = central_moment(quotient(yy, flux), mean_y * mean_y);
    if (variance_x < 0 || variance_y < 0) spot.flags |= CentroidFlag::negative_variance;
    if (!window.holds(mean_x, mean_y)) spot.flags |= CentroidFlag::outside;
    spot.x += mean_x;
    spot.y += mean_y;
    spot.sigma_x = square_root(variance_x);
    spot.sigma_y = square_root(variance_y);
    spot.covariance = central_moment(quotient(xy, flux), mean_x * mean_y);
    return spot;
  }

 private:
  // A central moment. A difference as small as the rounding error counts as 0.
  HEADRACE_FN static double central_moment(double moment, double means) {
    const double central = moment - means;
    return greater(central, -central) <= 1e-13 * greater(means, -means) ? 0 : central;
  }
};

HEADRACE_FN u32 record_flags(const Centroid& spot) {
  constexpr u32 no_spot = CentroidFlag::no_flux | CentroidFlag::outside;
  return ((spot.flags & no_spot) != 0 ? RecordFlag::no_flux : 0) |
         ((spot.flags & CentroidFlag::saturated) != 0 ? RecordFlag::saturated : 0) |
         ((spot.flags & CentroidFlag::has_nan) != 0 ? RecordFlag::has_nan : 0);
}

// Sums the moments of lines of pixels. A pixel that is masked, or not finite, counts as 0. The
// compiler drops the sums that go unused.
template <class Sample>
class MomentSummer {
 public:
  HEADRACE_FN MomentSummer(In<Sample> in, const PixelWeights& weights, double saturation)
      : in_(in),
        weights_(weights),
        common_(weights.calibration.common()),
        saturation_(saturation),
        is_plain_(weights.is_plain()) {}

  HEADRACE_FN Moments operator()(const PixelLine& line) const {
    Moments sums;
    vectorised([&] { sums = is_plain_ ? sum<true>(line) : sum<false>(line); });
    sums.y = sums.flux * line.across;
    sums.yy = sums.y * line.across;
    sums.xy = sums.x * line.across;
    if (!line.is_column) return sums;
    return {sums.flux, sums.y,       sums.x,         sums.yy,        sums.xx,
            sums.xy,   sums.maximum, sums.saturated, sums.not_finite};
  }

 private:
  // Pixels whose loads are in flight together, and whose arithmetic overlaps.
  static constexpr u32 batch = gpu_code ? 8 : 1;

  HEADRACE_FN static bool is_number(double pixel) { return !is_float<Sample> || is_finite(pixel); }

  // The neighbouring pixels that a CPU skips at once, in vectors, if none has any weight.
  static constexpr u32 stretch = 32;

  HEADRACE_FN bool is_dim(double pixel, Calibration::Values values) const {
    return all_of(weights_.is_dim(pixel, values), pixel < saturation_, is_number(pixel));
  }

  HEADRACE_FN bool are_dim(u32 first) const {
    const Sample* samples = in_.data() + (first - in_.offset());
    const auto all = [&](auto dark, auto flat) {
      u64 others = 0;
      for (u64 k = 0; k < stretch; ++k)
        others |= u64{!is_dim(double(samples[k]), {dark(k), flat(k)})};
      return others == 0;
    };
    const auto with = [first](const Array<double>& frame, double common, auto use) {
      if (frame.size() <= 1) return use([common](u64) { return common; });
      return use([own = frame.data() + first](u64 k) { return own[k]; });
    };
    return with(weights_.calibration.dark, common_.dark, [&](auto dark) {
      return with(weights_.calibration.flat, common_.flat,
                  [&](auto flat) { return all(dark, flat); });
    });
  }

  // Sums along a line, in several ways that a CPU can add to at once.
  template <u32 ways>
  struct LineSums {
    double flux[ways] = {};
    double x[ways] = {};
    double xx[ways] = {};
    double maximum[ways];
    u32 saturated[ways] = {};
    u32 not_finite[ways] = {};

    HEADRACE_FN LineSums() {
      for (double& each : maximum) each = -infinity;
    }

    HEADRACE_FN Moments total() const {
      return {fold(flux, ways, Plus{}),
              fold(x, ways, Plus{}),
              0,
              fold(xx, ways, Plus{}),
              0,
              0,
              fold(maximum, ways, Greater{}),
              fold(saturated, ways, Plus{}),
              fold(not_finite, ways, Plus{})};
    }
  };

  template <bool plain, u32 ways>
  HEADRACE_FN void add(LineSums<ways>& sums, u32 way, bool exists, double pixel,
                       Calibration::Values values, double at) const {
    const bool finite = is_number(pixel);
    const bool counts = all_of(exists, plain || !values.masks());
    const double light =
        plain ? weights_.cutoff.apply(pixel - common_.dark) : weights_.weigh(pixel, values);
    const double weight = all_of(counts, finite) ? light : 0;
    sums.flux[way] += weight;
    sums.x[way] += weight * at;
    sums.xx[way] += weight * at * at;
    if (exists) sums.maximum[way] = greater(sums.maximum[way], weight);
    sums.saturated[way] += u32{all_of(counts, finite, pixel >= saturation_)};
    sums.not_finite[way] += u32{all_of(counts, !finite)};
  }

  // For the CPU: the line's first `count` pixels, which are neighbours and fill whole stretches.
  template <bool plain>
  HEADRACE_FN Moments sum_stretches(const PixelLine& line, u32 count) const {
    LineSums<stretch> sums;
    for (u32 done = 0; done < count; done += stretch) {
      const u32 first = line.first + done;
      if (are_dim(first)) {
        sums.maximum[0] = greater(sums.maximum[0], 0.0);
        continue;
      }
      const Sample* samples = in_.data() + (first - in_.offset());
      for (u32 k = 0; k < stretch; ++k) {
        add<plain>(sums, k, true, double(samples[k]),
                   plain ? common_ : weights_.calibration.at(first + k),
                   line.along + i32(done + k) * line.step);
      }
    }
    return sums.total();
  }

  template <bool plain>
  HEADRACE_FN Moments sum(const PixelLine& line) const {
    const u32 whole = !gpu_code && line.stride == 1 && line.count >= 2 * stretch
                          ? line.count / stretch * stretch
                          : 0;
    LineSums<1> sums;
    HEADRACE_ROLLED
    for (u32 done = whole; done < line.count; done += batch) {
      const u32 first = line.first + done * line.stride;
      const Sample* samples = in_.data() + (first - in_.offset());
      const u32 left = line.count - done;
      double pixels[batch];
      Calibration::Values values[batch];
      bool dim = !plain;
      HEADRACE_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        const u64 apart = u64{k} * line.stride;
        pixels[k] = double(k < left ? samples[apart] : Sample{});
        values[k] = common_;
        if (plain) continue;
        weights_.calibration.load(first + apart, k < left, values[k]);
        dim &= is_dim(pixels[k], values[k]);
      }
      if (dim) {
        sums.maximum[0] = greater(sums.maximum[0], 0.0);
        continue;
      }
      const double start = line.along + done * line.step;
      HEADRACE_UNROLL
      for (u32 k = 0; k < batch; ++k)
        add<plain>(sums, 0, k < left, pixels[k], values[k], start + k * line.step);
    }
    if constexpr (!gpu_code) {
      if (whole != 0) return MomentSummer(*this).sum_stretches<plain>(line, whole) + sums.total();
    }
    return sums.total();
  }

  In<Sample> in_;
  PixelWeights weights_;
  Calibration::Values common_;
  double saturation_;
  bool is_plain_;
};

// What the stages that measure spots share. They flag only the pixels that they use.
struct SpotSettings {
  static constexpr u32 own_flags = sample_flags;

  PixelWeights weights;
  double saturation = infinity;

  template <class Declare>
  void parameters(Declare& declare) {
    weights.parameters(declare);
    declare(saturation,
            {"saturation", "The end of the camera's scale; by default the source's full scale"});
  }

  template <class Sample>
  HEADRACE_FN double limit_for(In<Sample> in) const {
    return lesser(saturation, saturation_of(in));
  }

  template <class Sample>
  HEADRACE_FN MomentSummer<Sample> summer_of(In<Sample> in) const {
    return {in, weights, limit_for(in)};
  }
};

}  // namespace headrace::detail
