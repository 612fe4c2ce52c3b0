// The `convolve` stage: a 2D convolution of each frame.
#pragma once

#include <headrace/stages/common/numbers.hpp>
#include <headrace/stages/frames/rows.hpp>

namespace headrace {

// `Real` is the type of the kernel, the arithmetic and the output.
template <class Real>
struct Convolve {
  static constexpr const char* help =
      "Convolves each frame with a small kernel; past an edge, the nearest pixel stands in";

  Array<Real> kernel;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    declare(kernel, {"kernel", "An odd number of rows, of an odd number of weights each", "", "",
                     -largest, largest});
  }

  HEADRACE_FN const char* check(Shape /*frame*/) const {
    if (kernel.size() == 0) return "needs `kernel`; give a list of rows or a file";
    if (kernel.size() > most_weights) return "`kernel` is too large; give at most 4096 numbers";
    if (kernel.size() % 2 != 0) return nullptr;
    return "`kernel` has no centre; give it an odd number of rows and of columns";
  }

  HEADRACE_FN static u32 items(Shape frame) { return frame.rows; }
  HEADRACE_FN Range reads(Part part) const { return detail::rows_around(part, extents().rows / 2); }

  // Every pixel adds its terms in the kernel's order, so its bits do not depend on the team.
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Real> out, Part part) const {
    using namespace detail;
    const auto filter = [in, frame = part.shape, size = extents(), weights = kernel.data()](
                            PixelRun run, Real* to) {
      Real sums[longest_run] = {};
      for (u32 j = 0; j < size.rows; ++j) {
        const u32 row = nearest(i32(run.row + size.rows / 2 - j), frame.rows);
        const Sample* line = address_in(in, row * frame.columns);
        for (u32 i = 0; i < size.columns; ++i) {
          const Real weight = weights[j * size.columns + i];
          const auto left = i32(run.column + size.columns / 2 - i);
          if (longest_run > 1 && left >= 0 && left + run.count <= frame.columns) {
            for (u32 k = 0; k < run.count; ++k) sums[k] += weight * Real((line + left)[k]);
          } else {
            for (u32 k = 0; k < run.count; ++k) {
              sums[k] += weight * Real(line[nearest(left + i32(k), frame.columns)]);
            }
          }
        }
      }
      for (u32 k = 0; k < run.count; ++k) to[k] = sums[k];
    };
    fill_rows(team, part, out, filter);
  }

 private:
  // A stage is never cut short, so this bounds how long a frame can hold up a lease.
  static constexpr u32 most_weights = 4096;

  // A flat list is one row.
  HEADRACE_FN Shape extents() const {
    const u32 columns = kernel.columns() != 0 ? kernel.columns() : kernel.size();
    return {kernel.size() / columns, columns};
  }

  HEADRACE_FN static u32 nearest(i32 position, u32 count) {
    return lesser(u32(greater(position, 0)), count - 1);
  }
};

}  // namespace headrace
