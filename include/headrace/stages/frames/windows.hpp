// A list of windows in a frame, and the sums over each.
#pragma once

#include <headrace/stages/frames/first_moments.hpp>

namespace headrace::detail {

class Windows {
 public:
  template <class Declare>
  void parameters(Declare& declare) {
    declare(list_,
            {.name = "windows",
             .help = "A row of x, y, width and height for each; x and y are its first pixel's",
             .unit = "pixels",
             .min = -largest,
             .max = largest,
             .fixed = true,
             .along = Along::items,
             .columns = "x,x0,left|y,y0,top|width,w|height,h"});
  }

  HEADRACE_FN u32 count() const { return list_.size() / fields; }

  HEADRACE_FN const char* check(Shape frame) const {
    if (count() == 0 || list_.size() % fields != 0 ||
        (list_.columns() != 0 && list_.columns() != fields)) {
      return "needs `windows` with four numbers in each row; give x, y, width and height";
    }
    for (u32 i = 0; i < 2 * count(); ++i) {
      const double* start = list_.data() + i / 2 * fields + i % 2;
      const double first = edge(start[0]);
      const double limit = edge(start[0] + start[2]);
      if (limit <= first)
        return "one of the `windows` has no pixel; give each a width and height of 1 or more";
      if (first < 0 || limit > (i % 2 == 0 ? frame.columns : frame.rows)) {
        return "one of the `windows` reaches outside the frame; move it in, or leave it out";
      }
    }
    return nullptr;
  }

  HEADRACE_FN Window operator[](u32 index) const {
    const double* row = list_.data() + u64{index} * fields;
    const auto left = u32(edge(row[0]));
    const auto top = u32(edge(row[1]));
    return {left,
            top,
            u32(edge(row[0] + row[2])) - left,
            u32(edge(row[1] + row[3])) - top,
            row[0] + (row[2] - 1) / 2,
            row[1] + (row[3] - 1) / 2};
  }

  HEADRACE_FN Range reads(Part part) const {
    Range hull{~0U, 0};
    for (u32 i = part.items.first; i <= part.items.last; ++i) {
      const Window window = (*this)[i];
      const u32 first = window.top * part.shape.columns + window.left;
      const u32 last = first + (window.height - 1) * part.shape.columns + window.width - 1;
      hull = {lesser(hull.first, first), greater(hull.last, last)};
    }
    return hull;
  }

  void derive() {
    most_pixels_ = 0;
    u32 widest = 0;
    for (u32 i = 0; i < count(); ++i) {
      most_pixels_ = greater(most_pixels_, pixels_in(i));
      widest = greater(widest, (*this)[i].width);
    }
    most_partials_ = are_large() ? most_pixels_ / pixels_per_warp : lesser(widest, most_strands);
  }

  HEADRACE_FN u64 operation_count() const {
    u64 pixels = 0;
    for (u32 i = 0; i < count(); ++i) pixels += pixels_in(i);
    return pixels * operations_per_pixel;
  }

  template <class Sums>
  HEADRACE_FN u64 scratch_bytes(Part part) const {
    const u64 count = part.items.size();
    if (!are_large()) return Scratch::bytes<Sums>(greater<u64>(count, most_tasks));
    return Scratch::bytes<Sums>(
        lesser(count * (most_pixels_ / pixels_per_warp), greater<u64>(count, most_warps)));
  }

  // One member calls `use(place, window, sums)` for each of the part's windows, where `place`
  // counts from the first of them. `sum(line, place)` gives the `Sums` of a line of that window.
  template <class Sums, class Team, class Sum, class Use>
  HEADRACE_FN void measure(Team team, Part part, Scratch& scratch, Sum sum, Use use) const {
    // A window has several strands, which on a GPU are neighbouring columns. Those of a large one
    // fill whole warps, each of which adds its own up.
    const auto warp = team.warp();
    const u32 count = part.items.size();
    const u32 spare = are_large() ? lesser(team.warps(), most_warps) / count
                                  : (gpu_code ? lesser(team.size(), most_tasks) : 1) / count;
    u32 partials = lesser(greater(spare, 1U), most_partials_);
    const u32 apart = partials;
    const u32 strands = are_large() ? partials * warp.size() : partials;
    Sums* partial = scratch.take<Sums>(count * partials);
    for (const u32 task : team.indices(count * strands)) {
      const Window window = (*this)[part.items.first + task / strands];
      const u32 lines = gpu_code ? window.width : window.height;
      u32 turns = 1;
      if (are_large()) turns = greater(strands / lines, 1U);
      Sums sums{};
      for (u32 i = task % strands; i < lines * turns; i += strands) {
        sums = sums + sum(line_of(window, i, turns, part.shape.columns), task / strands);
      }
      if (are_large()) sums = warp.reduce(sums, Plus{});
      if (!are_large() || warp.rank() == 0) partial[are_large() ? task / warp.size() : task] = sums;
    }
    team.sync();
    if (gpu_code && partials > most_strands) [[unlikely]] {
      for (const u32 place : team.warp_indices(count)) {
        const Sums sums = warp.fold(partial + place * apart, partials, Plus{});
        if (warp.rank() == 0) partial[place * apart] = sums;
      }
      partials = 1;
      team.sync();
    }
    for (const u32 place : team.indices(count)) {
      Sums sums = partial[place * apart];
      HEADRACE_ROLLED
      for (u32 i = 1; i < partials; ++i) sums = sums + partial[place * apart + i];
      use(place, (*this)[part.items.first + place], sums);
    }
  }

 private:
  static constexpr u32 fields = 4;
  static constexpr u32 most_tasks = 256;
  static constexpr u32 most_strands = 32;
  static constexpr u32 most_warps = 2048;
  static constexpr u32 pixels_per_warp = 512;
  static constexpr u32 operations_per_pixel = 16;

  HEADRACE_FN u32 pixels_in(u32 index) const {
    const Window window = (*this)[index];
    return window.width * window.height;
  }
  HEADRACE_FN bool are_large() const { return most_pixels_ >= 2 * pixels_per_warp; }

  // The first pixel whose centre lies past the start of one at `position`.
  HEADRACE_FN static double edge(double position) { return ceiling(position - 0.5); }

  // Each of the window's columns, or on a CPU each row, is shared among `turns` lines. They take
  // its pixels in turn.
  HEADRACE_FN static PixelLine line_of(const Window& window, u32 i, u32 turns, u32 columns) {
    const u32 corner = window.top * columns + window.left;
    const double x = window.left - window.centre_x;
    const double y = window.top - window.centre_y;
    PixelLine line{corner + i, columns, window.height, y, 1, x + i, true};
    if (!gpu_code) line = {corner + i * columns, 1, window.width, x, 1, y + i, false};
    if (turns == 1) [[likely]]
      return line;
    const u32 lines = gpu_code ? window.width : window.height;
    const u32 turn = i / lines;
    return {line.first - turn * lines * (gpu_code ? 1 : columns) + turn * line.stride,
            line.stride * turns,
            divide_up(line.count - lesser(turn, line.count), turns),
            line.along + turn,
            double(turns),
            line.across - turn * lines,
            line.is_column};
  }

  Array<double> list_;
  u32 most_pixels_ = 0;    // in any window
  u32 most_partials_ = 0;  // that any has a use for
};

// What the stages share whose items are windows.
struct WindowSettings : SpotSettings {
  Windows windows;
  PixelWeights::IntegerWeights integers{};

  template <class Declare>
  void parameters(Declare& declare) {
    SpotSettings::parameters(declare);
    windows.parameters(declare);
  }

  HEADRACE_FN const char* check(Shape frame) const {
    const char* problem = windows.check(frame);
    return problem != nullptr ? problem : weights.calibration.check(frame);
  }

  template <class Derive>
  void derive(Derive& /*derive*/, Shape /*frame*/) {
    windows.derive();
    integers = weights.in_integers();
  }

  template <class Sample>
  HEADRACE_FN FirstMomentSummer<Sample> first_summer_of(In<Sample> in) const {
    return {in, weights, integers, limit_for(in)};
  }

  HEADRACE_FN Shape output_shape(Shape /*frame*/) const { return {1, windows.count()}; }
  HEADRACE_FN Range reads(Part part) const { return windows.reads(part); }
  HEADRACE_FN u64 operation_count(u32 /*size*/) const { return windows.operation_count(); }
};

}  // namespace headrace::detail
