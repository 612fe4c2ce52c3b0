// The `decimate` stage: lowers the sample rate, by picking or by averaging.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>
#include <headrace/stages/common/strides.hpp>

namespace headrace {

// `method` sets the output's type, so each has a stage of its own.
struct DecimateSettings {
  static constexpr const char* help = "Gives one sample for each group of several";

  enum class Method : u8 { pick, mean };

  u32 factor = 2;
  Method method = Method::pick;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(factor, {.name = "factor",
                     .help = "The length of a group",
                     .unit = "samples",
                     .min = 1,
                     .max = 1U << 28,
                     .fixed = true});
    declare(method, {.name = "method",
                     .help = "Give each group's first sample, or its mean",
                     .choices = "pick|mean",
                     .fixed = true});
  }

  HEADRACE_FN u32 output_size(u32 size) const { return divide_up(size, factor); }
};

struct DecimateByPick : DecimateSettings {
  HEADRACE_FN static u32 output_full_scale(u32 input) { return input; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Sample> out) const {
    detail::pick_every(team, factor, in.data(), out);
  }
};

struct DecimateByMean : DecimateSettings {
  // A thread sums each short group. A warp sums each long one, and the last if it is cut short.
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out) const {
    const u32 short_groups = factor < 2 * lanes ? in.size() / factor : 0;
    mean_of_short(team.indices(short_groups), in.data(), out.data());
    vectorised([&] {
      const auto warp = team.warp();
      for (const u32 later : team.warp_indices(out.size() - short_groups)) {
        const u32 group = short_groups + later;
        const u32 count = lesser(factor, in.size() - group * factor);
        const double sum = sum_of_long(warp, in.data() + group * factor, count);
        if (warp.rank() == 0) out[group] = detail::Real<Sample>(sum / count);
      }
    });
  }

 private:
  static constexpr u32 lanes = 32;

  // float32 holds the sum of so few small integers exactly, and gives the quotient that float64
  // would round to.
  template <class Sample, class Real>
  HEADRACE_FN void mean_of_short(Indices groups, const Sample* samples, Real* means) const {
    using Sum = typename detail::Choose<sizeof(Sample) <= 2, float, double>::Type;
    detail::with_stride(factor, [=](auto count) {
      for (const u64 group : groups) {
        Sum sum = 0;
        for (u64 i = 0; i < count; ++i) sum += Sum(samples[group * count + i]);
        means[group] = Real(sum / Sum(count));
      }
    });
  }

  // A thread on its own adds in the order of a warp, so both get the same bits.
  template <class WarpTeam, class Sample>
  HEADRACE_FN static double sum_of_long(WarpTeam warp, const Sample* samples, u32 count) {
    constexpr u32 each = lanes / WarpTeam::size();
    double parts[each] = {};
    const Sample* mine = samples + warp.rank();
    for (; count >= lanes; count -= lanes, mine += lanes) {
      for (u32 j = 0; j < each; ++j) parts[j] += double(mine[j]);
    }
    for (u32 j = 0; j < each && j + warp.rank() < count; ++j) parts[j] += double(mine[j]);
    for (u32 apart = each / 2; apart > 0; apart /= 2) {
      for (u32 j = 0; j < apart; ++j) parts[j] += parts[j + apart];
    }
    return warp.sum(parts[0]);
  }
};

}  // namespace headrace
