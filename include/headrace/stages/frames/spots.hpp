// The `spots` stage, and the `Spot` that it gives for each connected region of a frame.
#pragma once

#include <headrace/stages/frames/moments.hpp>
#include <headrace/stages/frames/regions.hpp>

namespace headrace {

// Positions count from the frame's first pixel, and x is the column.
struct Spot {
  double x;
  double y;
  double flux;
  u32 pixels;
  u32 flags;  // `CentroidFlag`s

  template <class Declare>
  void columns(Declare& declare) const {
    declare(x, "x");
    declare(y, "y");
    declare(flux, "flux");
    declare(pixels, "pixels");
    declare(flags, "flags");
  }
};

// Sums are taken in integers, on a scale that each region chooses. Their order then makes no
// difference, so all teams and both processors give the same bits.
struct Spots : detail::SpotSettings {
  static constexpr const char* help = "Finds a frame's connected regions above a threshold";

  enum class Touch : u8 { corners, sides };

  Touch touch = Touch::corners;
  u32 min_pixels = 1;
  u32 max_spots = 1U << 16;

  HEADRACE_FN Spots() { weights.cutoff.level = 0; }

  template <class Declare>
  void parameters(Declare& declare) {
    SpotSettings::parameters(declare);
    declare(touch,
            {"touch", "What joins two pixels: also a corner, or only a side", "", "corners|sides"});
    declare(min_pixels, {"min_pixels", "Smaller regions are left out", "", "", 1});
    declare(max_spots,
            {"max_spots", "Keep a frame's first N spots, and count the rest", "", "", 1});
  }

  HEADRACE_FN const char* check(Shape frame) const { return weights.calibration.check(frame); }

  HEADRACE_FN u32 max_output_size(u32 size) const { return lesser(divide_up(size, 2U), max_spots); }
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return detail::TeamFlags::scratch_bytes + Regions::scratch_bytes(size) +
           Scratch::bytes<Sums>(max_output_size(size));
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Spot> out, Shape frame,
                       Scratch& scratch) const {
    const Pixels<Sample> pixels(in, weights, limit_for(in));
    const detail::TeamFlags flags(team, scratch);
    const Regions regions(frame, scratch);
    u32 doubts = light(team, pixels, regions);
    join(team, regions);
    doubts |= survey(team, pixels, regions);
    flags.add(team, doubts);
    team.sync();
    out.flag(flags.merged());
    Sums* sums = number(team, regions, frame, out, scratch);
    if (out.size() == 0) return;
    team.sync();
    add_up(team, pixels, regions, frame.columns, sums);
    team.sync();
    for (const u32 i : team.indices(out.size())) out[i] = sums[i].spot(frame.columns, in.flags());
  }

 private:
  using Regions = detail::Regions;

  static constexpr u32 none = ~0U;

  // A frame's pixels after their correction.
  template <class Sample>
  struct Pixels {
    HEADRACE_FN Pixels(In<Sample> in, const detail::PixelWeights& weights, double limit)
        : samples(in.data()),
          size(in.size()),
          calibration(weights.calibration),
          cutoff(weights.cutoff),
          dark(weights.calibration.common().dark),
          saturation(limit),
          is_plain(weights.is_plain()) {}

    struct Verdict {
      bool is_lit;
      bool is_broken;
    };

    template <bool plain>
    HEADRACE_FN Verdict judge(u64 i) const {
      const detail::Calibration::Values values =
          plain ? detail::Calibration::Values{dark, 1} : calibration.at(u32(i));
      const double value = plain ? double(samples[i]) - dark : values.apply(double(samples[i]));
      const bool is_finite = (plain && !is_float<Sample>) || detail::is_finite(value);
      return {all_of(value > cutoff.level, is_finite, plain || !values.masks()), !is_finite};
    }

    // Of a lit pixel.
    HEADRACE_FN double weight(u32 i) const {
      const auto sample = double(samples[i]);
      return cutoff.apply(is_plain ? sample - dark : calibration.at(i).apply(sample));
    }
    HEADRACE_FN bool is_saturated(u32 i) const { return double(samples[i]) >= saturation; }

    const Sample* samples;
    u32 size;
    detail::Calibration calibration;
    detail::Cutoff cutoff;
    double dark;
    double saturation;
    bool is_plain;
  };

  // A region's sums, about its first pixel.
  struct Sums {
    i64 flux;  // times 2^`scale`
    i64 x;     // these two times 2^(`scale` - `reach`)
    i64 y;
    u32 first;
    u32 pixels;
    i16 scale;
    i16 reach;  // the bits of a pixel's distance from the first
    u32 flags;

    HEADRACE_FN Spot spot(u32 columns, u32 frame_flags) const {
      const double per_flux = flux != 0 ? power_of_two(reach) : 0;
      const auto total = double(flux != 0 ? flux : 1);
      return {first % columns + double(x) * per_flux / total,
              u32(first / columns) + double(y) * per_flux / total,
              double(flux) * power_of_two(-scale), pixels,
              flags | (flux > 0 ? 0 : CentroidFlag::no_flux) | detail::earlier_flags(frame_flags)};
    }
  };

  HEADRACE_FN static double power_of_two(i32 exponent) {
    return bit_cast<double>(u64(exponent + 1023) << 52);
  }

  // Gives this member's flags.
  template <class Team, class Sample>
  HEADRACE_FN static u32 light(Team team, const Pixels<Sample>& pixels, const Regions& regions) {
    u32 broken = 0;
    vectorised([=, &broken] {
      broken = pixels.is_plain ? light_words<true>(team, pixels, regions)
                               : light_words<false>(team, pixels, regions);
    });
    return broken != 0 ? RecordFlag::has_nan : 0;
  }

  // A GPU's warp judges a word at once, and a few words before it waits for their loads.
  template <bool plain, class Team, class Sample>
  HEADRACE_FN static u32 light_words(Team team, const Pixels<Sample>& pixels,
                                     const Regions& regions) {
    constexpr u32 bits = Regions::word_bits;
    constexpr u32 batch = !detail::gpu_code ? 1 : plain ? 16 : 2;
    const auto warp = team.warp();
    u32 broken = 0;
    HEADRACE_ROLLED
    for (const u32 task : team.warp_indices(divide_up(regions.words(), batch))) {
      const u32 word = task * batch + warp.rank();
      u32 lit = 0;
      if constexpr (detail::gpu_code) {
        bool are_lit[batch];
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k) {
          const u32 pixel = (task * batch + k) * bits + warp.rank();
          const auto verdict = pixels.template judge<plain>(lesser(pixel, pixels.size - 1));
          are_lit[k] = all_of(verdict.is_lit, pixel < pixels.size);
          broken |= u32{verdict.is_broken};
        }
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k) {
          const u32 votes = warp.ballot(are_lit[k]);
          if (warp.rank() == k) lit = votes;
        }
      } else {
        const auto judge = [&](u32 count) {
          for (u32 k = 0; k < count; ++k) {
            const auto verdict = pixels.template judge<plain>(u64{word} * bits + k);
            lit |= u32{verdict.is_lit} << k;
            broken |= u32{verdict.is_broken};
          }
        };
        word < pixels.size / bits ? judge(bits) : judge(pixels.size % bits);
      }
      if (warp.rank() < batch && word < regions.words()) regions.light(word, lit);
    }
    return broken;
  }

  template <class Team>
  HEADRACE_FN void join(Team team, const Regions& regions) const {
    team.sync();
    HEADRACE_ROLLED
    for (const u32 word : team.indices(regions.words()))
      regions.join(word, touch == Touch::corners);
    team.sync();
  }

  // Gives each root the count of its region's pixels as its tally, and the exponent of their
  // greatest weight as its mark. Gives this member's flags.
  template <class Team, class Sample>
  HEADRACE_FN static u32 survey(Team team, const Pixels<Sample>& pixels, const Regions& regions) {
    bool is_saturated = false;
    // A member gathers while the region stays the same, so that few meet at a large one's root.
    u32 root = none;
    u32 count = 0;
    double greatest = 0;
    const auto hand_over = [&] {
      if (root == none) return;
      add_to(team, regions[root].tally, count);
      const auto exponent = u32(bit_cast<u64>(greatest) >> 52);
      if (exponent > detail::read_relaxed(regions[root].mark))
        atomic_max(regions[root].mark, exponent);
    };
    HEADRACE_ROLLED
    for (const u32 word : team.indices(regions.words())) {
      regions.each_run(word, [&](u32 run, u32 length) {
        if (const u32 own = regions.settle(run); own != root) {
          hand_over();
          root = own, count = 0, greatest = 0;
        }
        count += length;
        for (u32 i = run; i < run + length; ++i) {
          const double weight = pixels.weight(i);
          greatest = greater(greatest, greater(weight, -weight));
          is_saturated |= pixels.is_saturated(i);
        }
      });
    }
    hand_over();
    return is_saturated ? RecordFlag::saturated : 0;
  }

  // Sizes the output, and makes each root's tally its place there, or `none`. No sum can overflow
  // on the scale that it chooses, which leaves a camera's integers exact.
  template <class Team>
  HEADRACE_FN Sums* number(Team team, const Regions& regions, Shape frame, Out<Spot> out,
                           Scratch& scratch) const {
    const auto each_root = [&](auto use) {
      HEADRACE_ROLLED
      for (const u32 word : team.share(regions.words())) {
        regions.each_run(word, [&](u32 run, u32 /*length*/) {
          if (regions[run].tally != 0) use(run, regions[run]);
        });
      }
    };
    u32 own = 0;
    each_root(
        [&](u32 /*run*/, const Regions::Node& node) { own += u32{node.tally >= min_pixels}; });
    const Scanned<u32> counted = team.scan(own);
    out.resize(counted.total);
    Sums* sums = scratch.take<Sums>(out.size());
    u32 place = counted.before;
    each_root([&](u32 run, Regions::Node& node) {
      const u32 pixels = node.tally;
      node.tally = pixels >= min_pixels && place < out.size() ? place++ : none;
      if (node.tally == none) return;
      // The weights lie below 2^`exponent`. Tiny ones must not take the scale out of range.
      const i32 exponent = greater(i32(node.mark) - 1022, -900);
      const u32 reach = lesser(pixels, greater(frame.rows, frame.columns));
      sums[node.tally] = {0,
                          0,
                          0,
                          run,
                          pixels,
                          i16(61 - i32(highest_bit(pixels)) - exponent),
                          i16(highest_bit(reach) + 1),
                          0};
    });
    return sums;
  }

  template <class Team, class Sample>
  HEADRACE_FN static void add_up(Team team, const Pixels<Sample>& pixels, const Regions& regions,
                                 u32 columns, Sums* sums) {
    u32 place = none;
    Sums own{};
    const auto hand_over = [&] {
      if (place == none) return;
      add_to(team, sums[place].flux, own.flux);
      add_to(team, sums[place].x, own.x);
      add_to(team, sums[place].y, own.y);
      if (own.flags != 0) atomic_or(sums[place].flags, own.flags);
    };
    HEADRACE_ROLLED
    for (const u32 word : team.indices(regions.words())) {
      regions.each_run(word, [&](u32 run, u32 length) {
        const u32 next = regions[regions[run].parent].tally;
        if (next == none) return;
        if (next != place) {
          hand_over();
          place = next;
          own = {0, 0, 0, sums[place].first, 0, sums[place].scale, sums[place].reach, 0};
        }
        const double scale = power_of_two(own.scale);
        const i32 start = i32(run % columns) - i32(own.first % columns);
        double flux = 0;
        double x = 0;
        for (u32 k = 0; k < length; ++k) {
          const double weight = pixels.weight(run + k) * scale;
          flux += weight;
          x += weight * (start + i32(k));
          if (pixels.is_saturated(run + k)) own.flags = CentroidFlag::saturated;
        }
        own.flux += i64(flux);
        own.x += i64(x * power_of_two(-own.reach));
        own.y += i64(flux * u32(run / columns - own.first / columns) * power_of_two(-own.reach));
      });
    }
    hand_over();
  }

  // A lone CPU thread spares itself the lock.
  template <class Team, class T>
  HEADRACE_FN static void add_to(Team team, T& sum, T amount) {
    if (!detail::gpu_code && team.size() == 1) {
      sum += amount;
    } else {
      atomic_add(sum, amount);
    }
  }
};

}  // namespace headrace
