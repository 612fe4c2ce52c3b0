// The loop over output pixels, for stages that make a frame and whose items are its rows.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::detail {

// For a stage that does the same to every pixel, and so gains by the longest runs.
inline constexpr u32 long_run = 4096;

// Neighbouring pixels of one row of the whole output.
struct PixelRun {
  u32 row;
  u32 column;
  u32 count;
};

// Calls `fill(run, to)` for each run that falls to this member. `to` is the run's place in `out`.
// A GPU's threads interleave, so their runs are single pixels. A CPU's have up to `CpuRun`.
template <u32 CpuRun = 64, class Team, class T, class Fill>
HEADRACE_FN void fill_rows(Team team, Part part, Out<T> out, Fill fill) {
  constexpr u32 longest_run = gpu_code ? 1 : CpuRun;
  const u32 columns = out.size() / part.items.size();
  const u32 runs = divide_up(columns, longest_run);
  vectorised([=, pixels = out.data(), mine = team.indices(part.items.size() * runs)] {
    // Stepping spares each run a division.
    u32 row = mine.first / runs;
    u32 place = mine.first % runs;
    const u32 rows_on = mine.step / runs;
    const u32 places_on = mine.step % runs;
    for (u32 i = mine.first; i < mine.limit; i += mine.step) {
      const u32 column = place * longest_run;
      const u32 count = longest_run == 1 ? 1 : lesser(longest_run, columns - column);
      fill(PixelRun{part.items.first + row, column, count}, pixels + (row * columns + column));
      row += rows_on;
      place += places_on;
      if (place >= runs) place -= runs, ++row;
    }
  });
}

// The pixels of a part's rows, and of up to `margin` more on either side.
HEADRACE_FN Range rows_around(Part part, u32 margin) {
  const u32 first = part.items.first - lesser(part.items.first, margin);
  const u32 limit = lesser(part.items.last + margin + 1, part.shape.rows);
  return {first * part.shape.columns, limit * part.shape.columns - 1};
}

// Where the element with this index in the whole record lies.
template <class T>
HEADRACE_FN const T* address_in(In<T> in, u32 index) {
  return in.data() + (index - in.offset());
}

}  // namespace headrace::detail
