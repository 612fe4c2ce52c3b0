// The `peaks` stage. The other headers in this folder hold its steps.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/continuous.hpp>
#include <headrace/stages/common/flags.hpp>
#include <headrace/stages/peaks/distance.hpp>
#include <headrace/stages/peaks/maxima.hpp>
#include <headrace/stages/peaks/peak.hpp>
#include <headrace/stages/peaks/shape.hpp>
#include <headrace/stages/peaks/sums.hpp>

namespace headrace {

// Finds the peaks in each range of a record. The conditions, their order and the measures are those
// of `scipy.signal.find_peaks`; docs/reference/peaks.md has the definitions.
struct Peaks : Continuous {
  static constexpr const char* help = "Finds peaks, with their height, prominence, width and area";
  static constexpr const char* opencl = "#include <headrace/stages/peaks/opencl/peaks.cl>";
  static constexpr u32 min_samples = 3;
  static constexpr u32 own_flags = detail::sample_flags;

  Ranges ranges;
  Polarity polarity = Polarity::positive;
  Baseline baseline;
  Limits height;
  Limits threshold;
  double distance = 1;
  Limits prominence;
  Limits width;
  Limits plateau_size;
  double wlen = infinity;
  double rel_height = 0.5;
  Gate gate;
  double saturation = not_a_number;
  u32 max_peaks = ~u32{0};

  template <class Declare>
  void parameters(Declare& declare) {
    declare(ranges, {"ranges", "Where to search; the whole record by default", "samples"});
    all_but_ranges(declare);
  }

  HEADRACE_FN u32 lead_samples() const { return baseline.first; }

  HEADRACE_FN u32 max_output_size(u32 size) const {
    return lesser(detail::peaks::max_maxima(size), max_peaks);
  }

  // Leaves room for `distance` and `baseline` to be set while running.
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    using namespace detail::peaks;
    const u32 maxima = max_maxima(size);
    return detail::Mean::scratch_bytes(greater(baseline.first, 1U << 16)) +
           Maxima<double>::scratch_bytes(size) + Pyramid<double>::scratch_bytes(size) +
           Sums<double>::scratch_bytes(size) + Scratch::bytes<PeakShape>(maxima) +
           Thinning<Solo>::scratch_bytes(maxima) + detail::TeamFlags::scratch_bytes;
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Peak> out, Scratch& scratch) const {
    using namespace detail::peaks;
    const double level = baseline.first == 0
                             ? baseline.level
                             : detail::Mean::of(team, in.lead(), baseline.first, scratch);
    const detail::Signal<Sample> signal(in.data(), in.size(), polarity == Polarity::negative,
                                        level);

    auto [pyramid, maxima, flags] = find_maxima(team, in, signal, scratch);
    out.flag(flags);
    if (thins() && maxima.size > 1) {
      maxima = Thinning<Team>(team, maxima, whole_length(distance), scratch).apply(signal, scratch);
    }
    if (maxima.size == 0) return;
    report(team, in, signal, is_float<Sample> || flags != 0, maxima,
           measure_all(team, pyramid, maxima, 0, scratch), {}, scratch, [out](u32 count) {
             out.resize(count);
             return Rows{out.data(), out.size()};
           });
  }

 protected:
  template <class Declare>
  void all_but_ranges(Declare& declare) {
    declare(polarity, {"polarity", "Which way the pulses point", "", "positive|negative"});
    declare(baseline, {"baseline", "The level of no signal, or the mean of the first N samples"});
    declare(height, {"height", "Height above the baseline"});
    declare(threshold, {"threshold", "Height above both neighbouring samples"});
    declare(distance, {"distance", "Least spacing; lower peaks give way", "samples", "", 1});
    declare(prominence, {"prominence", "Height above the higher of the two bases"});
    declare(width, {"width", "Width at the relative height", "samples"});
    declare(plateau_size, {"plateau_size", "Length of the flat top", "samples"});
    declare(wlen, {"wlen", "Window in which the bases are sought", "samples", "", 2});
    declare(rel_height,
            {"rel_height", "How far down the prominence the width is taken", "", "", 0});
    declare(gate, {"gate", "Sum the area this far around the peak, not over its width", "samples"});
    declare(saturation, {"saturation",
                         "The raw value that counts as saturated; by default the source's "
                         "full scale"});
    declare(max_peaks,
            {"max_peaks", "Keep the first N peaks of each range, and count the rest", "", "", 1});
    Continuous::parameters(declare);
  }

  // The maxima that meet the conditions before `distance`, and the flags that the samples earn.
  template <class Sample>
  struct Found {
    detail::peaks::Pyramid<Sample> pyramid;
    detail::peaks::List maxima;
    u32 flags;
  };

  // For a piece of a stream: its position there is the sum of the first two.
  struct Piece {
    u64 epoch = 0;
    u32 origin = 0;  // which its shapes have in their positions already
    u32 flags = 0;   // for all its peaks
  };

  struct Rows {
    Peak* peaks;
    u32 size;
  };

  template <class Team, class Sample>
  HEADRACE_FN Found<Sample> find_maxima(Team team, In<Sample> in, detail::Signal<Sample> signal,
                                        Scratch& scratch) const {
    using namespace detail::peaks;
    const LocalConditions conditions{plateau_size, height, threshold};
    const Keys<Sample> keys(signal);
    const Maxima<Sample> finder(keys, conditions, scratch);
    const detail::TeamFlags flags(team, scratch);
    Seen<typename Keys<Sample>::Key> seen;
    const Pyramid<Sample> pyramid(team, keys, scratch, [&](u32 chunk, auto extent) {
      finder.mark(team.warp(), chunk, extent);
      seen.add(extent);
    });
    flags.add(team, flags_for(team, in, keys, seen));
    const List maxima = finder.list(team, pyramid, scratch);
    return {pyramid, maxima, flags.merged()};
  }

  // The extremes of the chunks that one warp has summarised.
  template <class Key>
  struct Seen {
    Key low = detail::top_of<Key>();
    Key high = detail::bottom_of<Key>();
    bool has_nan = false;

    HEADRACE_FN void add(detail::peaks::Extent<Key> extent) {
      low = lesser(low, extent.low);
      high = greater(high, extent.high);
      has_nan |= is_nan(extent.high);
    }
  };

  // The record's flags, as far as this member's chunks decide them. A float's key is rounded, and
  // NaN hides a chunk's extremes, so there a warp with a suspicion looks at its samples again.
  template <class Team, class Sample, class Key>
  HEADRACE_FN u32 flags_for(Team team, In<Sample> in, const detail::peaks::Keys<Sample>& keys,
                            Seen<Key> seen) const {
    using namespace detail;
    const auto own = [&](Sample sample) {
      return is_saturated(in, sample) * RecordFlag::saturated;
    };
    if constexpr (is_float<Sample>) {
      if (all_of(!seen.has_nan, -infinity < seen.low, seen.high < keys.signal().of(limit_for(in))))
        return 0;
      u32 flags = seen.has_nan * RecordFlag::has_nan;
      HEADRACE_ROLLED
      for (const u32 chunk : team.warp_indices(divide_up(in.size(), peaks::fan_out))) {
        for (const u32 i : team.warp().indices(peaks::fan_out)) {
          const Sample sample = in[lesser(chunk * peaks::fan_out + i, in.size() - 1)];
          flags |= own(sample) | doubts_about(sample, whole_scale);
        }
      }
      return flags;
    } else {
      // Nearly every record is cleared without the float64 that `own` takes.
      const Sample highest = keys.sample_of(seen.high);
      const u32 flags = doubts_about(keys.sample_of(seen.low), scale_of(in));
      const bool is_plain =
          all_of(flags == 0, doubts_about(highest, scale_of(in)) == 0, is_nan(saturation),
                 polarity == Polarity::positive || highest != bottom_of<Sample>());
      if (is_plain || seen.low > seen.high) [[likely]]
        return 0;
      return flags | own(highest);
    }
  }

  // Maxima are two samples apart in any case.
  HEADRACE_FN bool thins() const { return distance > 2; }

  // Rounds a length up, as SciPy does, and caps it beyond any record's.
  HEADRACE_FN static u32 whole_length(double length) {
    return u32(detail::ceiling(lesser<double>(length, 1U << 30)));
  }

  // A few maxima are measured fastest by a warp each, and many by a thread each.
  template <class Team, class Sample>
  HEADRACE_FN const detail::peaks::PeakShape* measure_all(
      Team team, const detail::peaks::Pyramid<Sample>& pyramid, detail::peaks::List maxima,
      u32 origin, Scratch& scratch) const {
    using namespace detail::peaks;
    const ShapeConditions conditions{prominence, width, whole_length(wlen) / 2, rel_height, origin};
    auto* shapes = scratch.take<PeakShape>(maxima.size);
    const auto warp = team.warp();
    if (warp.size() > 1 && maxima.size <= 6 * team.warps()) {
      HEADRACE_ROLLED
      for (const u32 m : team.warp_indices(maxima.size)) {
        const PeakShape shape = measure(warp, pyramid, maxima[m], conditions);
        if (warp.rank() == 0) shapes[m] = shape;
      }
    } else {
      vectorised([&] {
        HEADRACE_ROLLED
        for (const u32 m : team.indices(maxima.size)) {
          shapes[m] = measure(Solo{}, pyramid, maxima[m], conditions);
        }
      });
    }
    team.sync();
    return shapes;
  }

  // The samples that a peak's area covers. A crossing at an infinite sample has no position, and
  // leaves the peak's own sample as that end.
  template <class Sample>
  HEADRACE_FN Range area_stretch(In<Sample> in, u32 index, const detail::peaks::PeakShape& shape,
                                 u32 origin) const {
    if (gate.set) {
      return {index - lesser(index, gate.before),
              index + lesser(in.size() - 1 - index, gate.after)};
    }
    const u32 start = in.offset() + origin;
    return {is_nan(shape.left) ? index : whole_length(shape.left + in.offset()) - start,
            is_nan(shape.right) ? index : u32(shape.right + in.offset()) - start};
  }

  // The raw value from which a pulse is saturated. An unset `saturation` is NaN, and never wins.
  template <class Sample>
  HEADRACE_FN double limit_for(In<Sample> in) const {
    return polarity == Polarity::negative ? greater<double>(detail::bottom_of<Sample>(), saturation)
                                          : lesser(detail::saturation_of(in), saturation);
  }

  template <class Sample>
  HEADRACE_FN bool is_saturated(In<Sample> in, Sample sample) const {
    const double sign = polarity == Polarity::negative ? -1 : 1;
    return sign * double(sample) >= sign * limit_for(in);
  }

  // Writes the admitted peaks into the `Rows` that `make_room(count)` gives, as far as they fit.
  template <class Team, class Sample, class MakeRoom>
  HEADRACE_FN void report(Team team, In<Sample> in, detail::Signal<Sample> signal,
                          bool may_be_saturated, detail::peaks::List maxima,
                          const detail::peaks::PeakShape* shapes, Piece piece, Scratch& scratch,
                          MakeRoom make_room) const {
    using namespace detail::peaks;
    u32 mine = 0;
    bool has_long_area = false;
    HEADRACE_ROLLED
    for (const u32 m : team.share(maxima.size)) {
      const PeakShape shape = shapes[m];
      const double span = gate.set ? double(gate.before) + gate.after : shape.right - shape.left;
      mine += shape.admitted ? 1 : 0;
      has_long_area |= all_of(shape.admitted, Sums<Sample>::may_be_long(span));
    }
    auto [at, total] = team.scan(mine);
    Sums<Sample> sums(signal);
    if (team.any(has_long_area)) sums.build(team, scratch);
    const Rows rows = make_room(total);
    const u64 start = piece.epoch + in.offset();

    HEADRACE_ROLLED
    for (const u32 m : team.share(maxima.size)) {
      const PeakShape shape = shapes[m];
      if (!shape.admitted || at >= rows.size) continue;
      const u32 index = maxima[m];
      const Range stretch = area_stretch(in, index, shape, piece.origin);
      const double area = sums.over(stretch);
      u32 flags = shape.flags | piece.flags | detail::earlier_flags(in.flags());
      if (may_be_saturated && is_saturated(in, in[index])) flags |= PeakFlag::saturated;
      if (gate.set && stretch.size() <= u64{gate.before} + gate.after) flags |= PeakFlag::gate_cut;
      if (gate.set && is_nan(area)) flags |= PeakFlag::near_nan;
      if (rows.size < total) flags |= PeakFlag::truncated;
      rows.peaks[at++] = {.range = in.range(),
                          .flags = flags,
                          .index = start + piece.origin + index,
                          .height = signal[index],
                          .prominence = shape.prominence,
                          .width = shape.right - shape.left,
                          .left = shape.left + double(start),
                          .right = shape.right + double(start),
                          .area = area};
    }
  }
};

}  // namespace headrace
