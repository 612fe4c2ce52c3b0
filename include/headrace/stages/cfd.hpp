// The `cfd` stage, which times pulses, and the `Crossing` that it gives for each.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/flags.hpp>
#include <headrace/stages/signal/pulse_signal.hpp>

namespace headrace {

// Positions count from the record's start.
struct Crossing {
  u32 range;
  u32 index;  // of the sample that rose to the threshold
  double time;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(range, "range");
    declare(index, "index");
    declare(time, "time");
  }
};

// A constant-fraction discriminator, armed by the leading edge. docs/reference/signals.md has the
// definitions.
struct Cfd {
  static constexpr const char* help = "Times pulses at a constant fraction of their height";
  static constexpr u32 own_flags = detail::sample_flags;

  Ranges ranges;
  Polarity polarity = Polarity::positive;
  Baseline baseline;
  double threshold = not_a_number;
  double fraction = 0.5;
  u32 delay = 4;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(ranges, {"ranges", "Where to search; the whole record by default", "samples"});
    declare(polarity, {"polarity", "Which way the pulses point", "", "positive|negative"});
    declare(baseline, {"baseline", "The level of no signal, or the mean of the first N samples"});
    declare(threshold, {"threshold", "The height above the baseline that arms it", "", "", 0,
                        detail::largest});
    declare(fraction, {"fraction", "How far up a pulse its time is taken", "", "", 0, 1});
    declare(delay, {"delay", "From that point to the pulse's top", "samples", "", 1, 1U << 28});
  }

  HEADRACE_FN const char* check(u32 size) const {
    if (!(threshold > 0))
      return "needs a `threshold` above 0; give a height that noise stays below";
    if (fraction == 0) return "needs a `fraction` above 0; give one such as 0.3";
    return delay + 2 <= size ? nullptr : "`delay` leaves no two samples to compare; lower it";
  }

  HEADRACE_FN u32 lead_samples() const { return baseline.first; }
  HEADRACE_FN u32 max_output_size(u32 size) const { return size / 2; }

  // Leaves room for `baseline` to be set while running.
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return detail::Mean::scratch_bytes(greater(baseline.first, 1U << 16)) +
           Scratch::bytes<u32>(divide_up(size, 32U)) + detail::TeamFlags::scratch_bytes;
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Crossing> out, Scratch& scratch) const {
    using namespace detail;
    const double level =
        baseline.first == 0 ? baseline.level : Mean::of(team, in.lead(), baseline.first, scratch);
    const Signal<Sample> signal(in.data(), in.size(), polarity == Polarity::negative, level);
    const u32 words = divide_up(in.size(), 32U);
    u32* above = scratch.take<u32>(words);
    const TeamFlags flags(team, scratch);
    const u32 own = mark(team, signal, scale_of(in), above);
    team.sync();
    flags.add(team, own);

    const auto each_crossing = [&](auto use) {
      for (const u32 word : team.share(words)) {
        const u32 carry = word == 0 ? 1 : above[word - 1] >> 31;
        for (u32 rises = above[word] & ~(above[word] << 1 | carry); rises != 0;
             rises &= rises - 1) {
          const u32 index = 32 * word + lowest_bit(rises);
          const double time = time_from(signal, index, in.offset());
          if (!is_nan(time)) use(Crossing{in.range(), in.offset() + index, time});
        }
      }
    };
    u32 mine = 0;
    each_crossing([&](const Crossing& /*crossing*/) { ++mine; });
    Scanned<u32> place = team.scan(mine);
    out.resize(place.total);
    out.flag(flags.merged());
    if (mine > 0) each_crossing([&](const Crossing& crossing) { out[place.before++] = crossing; });
  }

 private:
  // Sets a bit for each sample at or above the threshold. Returns the flags that this member's
  // samples earn.
  template <class Team, class Sample>
  HEADRACE_FN u32 mark(Team team, detail::Signal<Sample> signal, u32 scale, u32* above) const {
    u32 flags = 0;
    vectorised([team, signal, scale, above, &flags, least = threshold] {
      const auto warp = team.warp();
      u32 seen = 0;
      for (const u32 word : team.warp_indices(divide_up(signal.size(), 32U))) {
        const detail::Signal<Sample> part = signal.part(32 * word, 32);
        u32 bits = 0;
        for (const u32 i : warp.indices(part.size())) {
          bits |= (part[i] >= least ? 1U : 0U) << i;
          seen |= detail::doubts_about(part.samples()[i], scale);
          // A baseline of NaN makes the signal NaN too.
          if constexpr (is_float<Sample>) seen |= is_nan(part[i]) ? RecordFlag::has_nan : 0;
        }
        bits = warp.reduce(bits, BitOr{});
        if (warp.rank() == 0) above[word] = bits;
      }
      flags = seen;
    });
    return flags;
  }

  // Follows the lobe that `rise` lies in to its end. NaN if there is none, or if a later rise takes
  // it over, so that no stretch is walked twice.
  template <class Sample>
  HEADRACE_FN double time_from(detail::Signal<Sample> signal, u32 rise, u32 offset) const {
    const auto shaped = [&](u32 i) { return signal[i - delay] - fraction * signal[i]; };
    double before = rise > delay ? shaped(rise - 1) : 0;
    for (u32 i = rise; i < signal.size(); ++i) {
      if (i > rise && signal[i] >= threshold && !(signal[i - 1] >= threshold)) break;
      if (i < delay) continue;
      const double now = shaped(i);
      if (before < 0 && now >= 0) return offset + (i - 1 - delay) + before / (before - now);
      if (!(now < 0)) break;
      before = now;
    }
    return not_a_number;
  }
};

}  // namespace headrace
