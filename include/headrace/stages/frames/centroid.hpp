// The node type `centroid`: `WindowCentroids`, or for a whole frame `BandMoments` and then
// `FrameCentroid`.
#pragma once

#include <headrace/stages/frames/windows.hpp>

namespace headrace {

struct CentroidSettings : detail::SpotSettings {
  static constexpr const char* help = "Measures the spot in a frame, or in each of its windows";
};

struct WindowCentroids : CentroidSettings {
  detail::Windows windows;

  template <class Declare>
  void parameters(Declare& declare) {
    CentroidSettings::parameters(declare);
    windows.parameters(declare);
  }

  HEADRACE_FN const char* check(Shape frame) const {
    const char* problem = windows.check(frame);
    return problem != nullptr ? problem : weights.calibration.check(frame);
  }

  HEADRACE_FN Shape output_shape(Shape /*frame*/) const { return {1, windows.count()}; }
  HEADRACE_FN Range reads(Part part) const { return windows.reads(part); }
  HEADRACE_FN static u64 scratch_bytes(Part part) {
    return detail::Windows::scratch_bytes<detail::Moments>(part);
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

// Sums over bands of whole rows, about the frame's centre. A band is cut into a stretch for each
// warp of a block.
struct BandMoments : CentroidSettings {
  static constexpr u32 stretches = 8;

  HEADRACE_FN const char* check(Shape frame) const { return weights.calibration.check(frame); }

  HEADRACE_FN static u32 items(Shape frame) {
    return greater(lesser(frame.size() / least_pixels, lesser(frame.rows, most_bands)), 1U);
  }
  HEADRACE_FN static Shape output_shape(Shape frame) { return {1, items(frame)}; }
  HEADRACE_FN static u64 scratch_bytes(Part part) {
    return Scratch::bytes<detail::Moments>(u64{part.items.size()} * stretches);
  }

  HEADRACE_FN static Range reads(Part part) {
    return {start_of(part.items.first, part.shape), start_of(part.items.last + 1, part.shape) - 1};
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Moments> out, Part part,
                       Scratch& scratch) const {
    const auto summer = summer_of(in);
    auto* partial = scratch.take<detail::Moments>(u64{out.size()} * stretches);
    const auto warp = team.warp();
    const auto [rows, columns] = part.shape;
    for (const u32 task : team.warp_indices(out.size() * stretches)) {
      const u32 band = part.items.first + task / stretches;
      const u32 start = start_of(band, part.shape);
      const u32 size = start_of(band + 1, part.shape) - start;
      const u32 limit = start + size * (task % stretches + 1) / stretches;
      detail::Moments sums;
      u32 at = start + size * (task % stretches) / stretches;
      for (u32 row = at / columns; at < limit; at = ++row * columns) {
        const u32 first = at + warp.rank();
        const u32 end = greater(first, lesser(limit, (row + 1) * columns));
        sums = sums + summer({first, warp.size(), divide_up(end - first, warp.size()),
                              first - row * columns - (columns - 1) / 2.0, double(warp.size()),
                              row - (rows - 1) / 2.0, false});
      }
      sums = sums.summed_over(warp);
      if (warp.rank() == 0) partial[task] = sums;
    }
    team.sync();
    for (const u32 band : team.indices(out.size())) {
      out[band] = detail::fold(partial + u64{band} * stretches, stretches, Plus{});
    }
  }

 private:
  static constexpr u32 least_pixels = 4096;
  static constexpr u32 most_bands = 64;

  HEADRACE_FN static u32 start_of(u32 band, Shape frame) {
    const u32 bands = items(frame);
    return (band * (frame.rows / bands) + lesser(band, frame.rows % bands)) * frame.columns;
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
      detail::Moments sums;
      for (const u32 i : warp.indices(in.size())) sums = sums + in[i];
      const detail::Window frame{0, 0, columns, rows, (columns - 1) / 2.0, (rows - 1) / 2.0};
      const Centroid spot = sums.summed_over(warp).centroid(0, frame, in.flags());
      if (team.rank() == 0) out[0] = spot;
      flags = detail::record_flags(spot);
    }
    out.flag(team.broadcast(flags));
  }
};

}  // namespace headrace
