// The node type `centroid`: `WindowCentroids`, or for a whole frame `BandMoments` and then
// `FrameCentroid`.
#pragma once

#include <headrace/stages/frames/windows.hpp>

namespace headrace {

struct WindowCentroids : detail::WindowSettings {
  static constexpr const char* help = "Measures the spot in a frame, or in each of its windows";

  HEADRACE_FN u64 scratch_bytes(Part part) const {
    return windows.scratch_bytes<detail::Moments>(part);
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Centroid> out, Part part,
                       Scratch& scratch) const {
    using namespace detail;
    u32 flags = 0;
    const auto sum = [summer = summer_of(in)](const PixelLine& line, u32 /*place*/) {
      return summer(line);
    };
    windows.measure<Moments>(
        team, part, scratch, sum, [&](u32 place, const Window& window, const Moments& sums) {
          out[place] = sums.centroid(part.items.first + place, window, in.flags());
          flags |= record_flags(out[place]);
        });
    out.flag(team.reduce(flags, BitOr{}));
  }
};

// Sums over bands of pixels, about the frame's centre. A band is cut into a stretch for each warp
// of a block.
struct BandMoments : detail::SpotSettings {
  static constexpr const char* help = WindowCentroids::help;
  static constexpr u32 most_stretches = 16;

  HEADRACE_FN const char* check(Shape frame) const { return weights.calibration.check(frame); }

  HEADRACE_FN static u32 items(Shape frame) {
    return greater(lesser(frame.size() / least_pixels, most_bands), 1U);
  }
  HEADRACE_FN static Shape output_shape(Shape frame) { return {1, items(frame)}; }
  HEADRACE_FN static u64 scratch_bytes(Part part) {
    return Scratch::bytes<detail::Moments>(u64{part.items.size()} * most_stretches);
  }

  HEADRACE_FN static Range reads(Part part) {
    return {start_of(part.items.first, part.shape), start_of(part.items.last + 1, part.shape) - 1};
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Moments> out, Part part,
                       Scratch& scratch) const {
    const auto summer = summer_of(in);
    const u32 stretches = lesser(team.block().warps(), most_stretches);
    auto* partial = scratch.take<detail::Moments>(u64{out.size()} * stretches);
    const auto warp = team.warp();
    for (const u32 task : team.warp_indices(out.size() * stretches)) {
      const u32 band = part.items.first + task / stretches;
      const u32 start = start_of(band, part.shape);
      const u32 size = start_of(band + 1, part.shape) - start;
      detail::Moments sums =
          sum_between(warp, summer, part.shape, start + size * (task % stretches) / stretches,
                      start + size * (task % stretches + 1) / stretches);
      sums = sums.summed_over(warp);
      if (warp.rank() == 0) partial[task] = sums;
    }
    team.sync();
    HEADRACE_ROLLED
    for (const u32 band : team.warp_indices(out.size())) {
      const auto sums = detail::Moments::total_of(warp, partial + band * stretches, stretches);
      if (warp.rank() == 0) out[band] = sums;
    }
  }

 private:
  static constexpr u32 least_pixels = 4096;
  static constexpr u32 most_bands = 256;

  HEADRACE_FN static u32 start_of(u32 band, Shape frame) {
    if (band == items(frame)) return frame.size();
    return u32(u64{frame.size()} * band / items(frame) / 32 * 32);
  }

  // A member's part of the pixels from `first` up to `limit`. It takes them in lines along the
  // rows, or down the columns if that makes fewer.
  template <class WarpTeam, class Summer>
  HEADRACE_FN static detail::Moments sum_between(WarpTeam warp, const Summer& summer, Shape frame,
                                                 u32 first, u32 limit) {
    const auto [rows, columns] = frame;
    const bool goes_down = (limit - first) / columns > divide_up(columns, warp.size());
    const u32 rows_on = greater(warp.size() / columns, 1U);
    const u32 stride = goes_down ? rows_on * columns : warp.size();
    detail::Moments sums;
    HEADRACE_ROLLED
    for (u32 start = first; start < (goes_down ? first + stride : limit);) {
      const u32 end = goes_down ? limit : lesser(limit, (start / columns + 1) * columns);
      const u32 own = start + warp.rank();
      const bool exists = own < lesser(end, goes_down ? first + stride : end);
      const double x = own % columns - (columns - 1) / 2.0;
      const double y = u32(own / columns) - (rows - 1) / 2.0;
      sums =
          sums + summer({own, stride, exists ? divide_up(end - own, stride) : 0, goes_down ? y : x,
                         double(goes_down ? rows_on : stride), goes_down ? x : y, goes_down});
      start = goes_down ? start + warp.size() : end;
    }
    return sums;
  }
};

struct FrameCentroid {
  u32 rows = 1;
  u32 columns = 1;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(rows, {.name = "rows", .fixed = true});
    declare(columns, {.name = "columns", .fixed = true});
  }

  HEADRACE_FN static u32 output_size(u32 /*size*/) { return 1; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<detail::Moments> in, Out<Centroid> out) const {
    const auto warp = team.warp();
    u32 flags = 0;
    if (team.rank() < warp.size()) {
      const auto sums = detail::Moments::total_of(warp, in.data(), in.size());
      const detail::Window frame{0, 0, columns, rows, (columns - 1) / 2.0, (rows - 1) / 2.0};
      const Centroid spot = sums.centroid(0, frame, in.flags());
      if (team.rank() == 0) out[0] = spot;
      flags = detail::record_flags(spot);
    }
    out.flag(team.broadcast(flags));
  }
};

}  // namespace headrace
