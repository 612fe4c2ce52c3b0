// The `bad_pixels` stage: replaces listed or masked pixels from their good neighbours.
#pragma once

#include <headrace/stages/common/flags.hpp>
#include <headrace/stages/frames/rows.hpp>

namespace headrace {

struct BadPixels {
  static constexpr const char* help =
      "Replaces each bad pixel by the mean of the nearest good ones";
  // A bad pixel, which may always be at full scale, must not flag its frame.
  static constexpr u32 own_flags = detail::sample_flags;

  Array<u32> pixels;
  Array<u8> mask;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(pixels, {.name = "pixels",
                     .help = "A row of x and y for each bad pixel",
                     .columns = "x,column,col|y,row"});
    declare(mask, {.name = "mask", .help = "A frame that is 0 where a pixel is good"});
  }

  HEADRACE_FN const char* check(Shape frame) const {
    if (mask.size() != 0 && !mask.matches(frame)) {
      return "`mask` has another shape than a frame; give one number for each pixel";
    }
    if (pixels.size() % 2 != 0 || (pixels.columns() != 0 && pixels.columns() != 2)) {
      return "`pixels` does not have two numbers in each row; give x and y";
    }
    for (u32 i = 0; i < pixels.size(); i += 2) {
      if (pixels[i] < frame.columns && pixels[i + 1] < frame.rows) continue;
      return "one of the `pixels` lies outside the frame; give its column and then its row, from 0";
    }
    for (u32 i = 0; i < mask.size(); ++i) {
      if (mask[i] == 0) return nullptr;
    }
    return mask.size() == 0 ? nullptr : "`mask` marks every pixel; give 0 where one is good";
  }

  // Two sweeps pass the index of the nearest good pixel from neighbour to neighbour.
  template <class Derive>
  void derive(Derive& derive, Shape frame) {
    u32* table = derive(repairs_, frame.size());
    for (u32 i = 0; i < frame.size(); ++i) table[i] = mask.value_or(i, 0) == 0 ? i : none;
    for (u32 i = 0; i < pixels.size(); i += 2)
      table[pixels[i + 1] * frame.columns + pixels[i]] = none;
    for (u32 i = 0; i < frame.size(); ++i) adopt_nearest(table, i, frame);
    for (u32 i = frame.size(); i-- > 0;) adopt_nearest(table, i, frame);
    for (u32 i = 0; i < frame.size(); ++i) {
      const u32 reach = table[i] == i ? 0 : distance(i, table[i], frame);
      table[i] = reach < far ? reach : table[i] == none ? none : far + table[i];
    }
  }

  HEADRACE_FN static u32 items(Shape frame) { return frame.rows; }
  // A later mask may have a cluster of any size.
  HEADRACE_FN static Range reads(Part part) { return {0, part.shape.size() - 1}; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Part part) const {
    using namespace detail;
    u32 flags = 0;
    const auto fill = [&flags, own = *this, frame = part.shape, samples = in.data(),
                       scale = scale_of(in)](PixelRun run, Real<Sample>* to) {
      const u32 index = run.row * frame.columns + run.column;
      const Sample* from = samples + index;
      const u32* repairs = own.repairs_.data() + index;
      u32 any = 0;
      u32 doubts = 0;
      for (u32 k = 0; k < run.count; ++k) {
        const Sample sample = from[k];
        to[k] = Real<Sample>(sample);
        any |= repairs[k];
        doubts |= doubts_about(sample, scale) * u32{repairs[k] == 0};
      }
      for (u32 k = 0; any != 0 && k < run.count; ++k) {
        if (repairs[k] == 0) continue;
        const double value = own.repaired(samples, repairs[k], run.row, run.column + k, frame);
        to[k] = Real<Sample>(value);
        if (!is_finite(value)) doubts |= RecordFlag::has_nan;
      }
      flags |= doubts;
    };
    fill_rows(team, part, out, fill);
    out.flag(merged_flags(team, flags));
  }

 private:
  // From this distance on, one good pixel stands in, so that a large cluster costs no more.
  static constexpr u32 far = 5;
  static constexpr u32 none = ~0U;

  // The Chebyshev distance: a step to any of the eight neighbours counts as 1.
  HEADRACE_FN static u32 distance(u32 from, u32 to, Shape frame) {
    if (to == none) return none;
    const auto apart = [](u32 a, u32 b) { return greater(a, b) - lesser(a, b); };
    return greater(apart(from / frame.columns, to / frame.columns),
                   apart(from % frame.columns, to % frame.columns));
  }

  // Calls `visit(index)` for the frame's pixels within `reach` steps of a place.
  template <class Visit>
  HEADRACE_FN static void each_around(u32 row, u32 column, u32 reach, Shape frame, Visit visit) {
    HEADRACE_ROLLED
    for (u32 y = row - lesser(row, reach); y < lesser(row + reach + 1, frame.rows); ++y) {
      HEADRACE_ROLLED
      for (u32 x = column - lesser(column, reach); x < lesser(column + reach + 1, frame.columns);
           ++x) {
        visit(y * frame.columns + x);
      }
    }
  }

  HEADRACE_FN static void adopt_nearest(u32* nearest, u32 index, Shape frame) {
    if (nearest[index] == index) return;
    each_around(index / frame.columns, index % frame.columns, 1, frame, [&](u32 other) {
      if (distance(index, nearest[other], frame) < distance(index, nearest[index], frame)) {
        nearest[index] = nearest[other];
      }
    });
  }

  // NaN if none of the nearest good pixels is finite.
  template <class Sample>
  HEADRACE_FN double repaired(const Sample* samples, u32 repair, u32 row, u32 column,
                              Shape frame) const {
    if (repair >= far) return repair == none ? not_a_number : double(samples[repair - far]);
    double sum = 0;
    u32 count = 0;
    each_around(row, column, repair, frame, [&](u32 index) {
      const auto value = double(samples[index]);
      if (repairs_[index] == 0 && detail::is_finite(value)) sum += value, ++count;
    });
    return sum / count;
  }

  // For each pixel: its distance from the nearest good one. From `far` on, it is `far` plus the
  // index of that good pixel instead.
  Array<u32> repairs_;
};

}  // namespace headrace
