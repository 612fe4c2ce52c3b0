// The `convolve` stage: a 2D convolution of each frame.
#pragma once

#include <headrace/stages/common/filter_tile.hpp>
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
  HEADRACE_FN u64 operation_count(u32 size) const { return u64{size} * kernel.size(); }
  HEADRACE_FN static u64 shared_bytes(Part part) {
    return part.shape.columns < least_tiled_on_cpu
               ? 0
               : Tile::shared_bytes(u64{part.items.size()} * part.shape.columns);
  }

  // Every pixel adds its terms in the kernel's order, so its bits do not depend on the team.
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Real> out, Part part,
                       SharedMemory& shared) const {
    const u32 columns = part.shape.columns;
    // Calls `use(weights, line)` for each row of the kernel, with the frame's row under it.
    const auto each_line = [in, part, size = extents(), weights = kernel.data()](u32 row,
                                                                                 auto use) {
      const auto top = i32(part.items.first + row + size.rows / 2);
      HEADRACE_ROLLED
      for (u32 j = 0; j < size.rows; ++j) {
        use(weights + j * size.columns,
            detail::address_in(in, nearest(top - i32(j), part.shape.rows) * part.shape.columns));
      }
    };
    const u32 width = extents().columns;
    Real* pixels = out.data();
    if (columns < least_tiled) {
      for (const u32 pixel : team.indices(out.size())) {
        Real sum = 0;
        each_line(pixel / columns, [&](const Real* weights, const Sample* line) {
          for (u32 i = 0; i < width; ++i)
            sum += weights[i] * Real(line[nearest(i32(pixel % columns + width / 2 - i), columns)]);
        });
        pixels[pixel] = sum;
      }
      return;
    }
    const auto add_terms = [=, warp = team.warp()](Tile& tile, u32 row, u32 first) {
      each_line(row, [&](const Real* weights, const Sample* line) {
        tile.template add<true>(warp, weights, width, line, columns, i32(first + width / 2));
      });
    };
    Tile::fill(team, pixels, {part.items.size(), columns}, shared, add_terms);
  }

 private:
  using Tile = detail::FilterTile<Real>;

  // A narrower frame would leave most of a tile empty.
  static constexpr u32 least_tiled_on_cpu = 8;
  static constexpr u32 least_tiled = detail::gpu_code ? 64 : least_tiled_on_cpu;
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
