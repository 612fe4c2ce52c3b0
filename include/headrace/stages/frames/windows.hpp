// A list of windows in a frame, and the sums over each.
#pragma once

#include <headrace/stages/frames/moments.hpp>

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

  template <class Sums>
  HEADRACE_FN static u64 scratch_bytes(Part part) {
    return Scratch::bytes<Sums>(greater(part.items.size(), most_tasks));
  }

  // One member calls `use(place, window, sums)` for each of the part's windows, where `place`
  // counts from the first of them. `sum(line, place)` gives the `Sums` of a line of that window.
  template <class Sums, class Team, class Sum, class Use>
  HEADRACE_FN void measure(Team team, Part part, Scratch& scratch, Sum sum, Use use) const {
    // On a GPU, neighbouring threads take neighbouring columns of a window.
    const u32 count = part.items.size();
    const u32 spare = gpu_code ? lesser(team.size(), most_tasks) / count : 1;
    const u32 strands = lesser(greater(spare, 1U), most_strands);
    Sums* partial = scratch.take<Sums>(count * strands);
    for (const u32 task : team.indices(count * strands)) {
      const Window window = (*this)[part.items.first + task / strands];
      const u32 lines = gpu_code ? window.width : window.height;
      Sums sums{};
      for (u32 i = task % strands; i < lines; i += strands) {
        sums = sums + sum(line_of(window, i, part.shape.columns), task / strands);
      }
      partial[task] = sums;
    }
    team.sync();
    for (const u32 place : team.indices(count)) {
      Sums sums = partial[place * strands];
      HEADRACE_ROLLED
      for (u32 i = 1; i < strands; ++i) sums = sums + partial[place * strands + i];
      use(place, (*this)[part.items.first + place], sums);
    }
  }

 private:
  static constexpr u32 fields = 4;
  static constexpr u32 most_tasks = 256;
  static constexpr u32 most_strands = 32;

  // The first pixel whose centre lies past the start of one at `position`.
  HEADRACE_FN static double edge(double position) { return ceiling(position - 0.5); }

  HEADRACE_FN static PixelLine line_of(const Window& window, u32 i, u32 columns) {
    const u32 corner = window.top * columns + window.left;
    const double x = window.left - window.centre_x;
    const double y = window.top - window.centre_y;
    if (gpu_code) return {corner + i, columns, window.height, y, 1, x + i, true};
    return {corner + i * columns, 1, window.width, x, 1, y + i, false};
  }

  Array<double> list_;
};

}  // namespace headrace::detail
