// The `binning` stage: sums or averages rectangles of pixels.
#pragma once

#include <headrace/stages/common/numbers.hpp>
#include <headrace/stages/frames/rows.hpp>

namespace headrace {

struct Binning {
  static constexpr const char* help = "Gives one pixel for each bin of a frame's pixels";

  enum class Method : u8 { sum, mean };

  u32 width = 1;
  u32 height = 1;
  Method method = Method::sum;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(width, {"width", "The columns in a bin", "pixels", "", 1, 1 << 28, true});
    declare(height, {"height", "The rows in a bin", "pixels", "", 1, 1 << 28, true});
    declare(method, {.name = "method", .help = "What a bin gives", .choices = "sum|mean"});
  }

  HEADRACE_FN const char* check(Shape frame) const {
    if (frame.columns % width != 0) {
      return "a frame's columns are not a multiple of `width`; change it, or put a roi before";
    }
    if (frame.rows % height != 0) {
      return "a frame's rows are not a multiple of `height`; change it, or put a roi before";
    }
    return nullptr;
  }

  HEADRACE_FN Shape output_shape(Shape frame) const {
    return {items(frame), frame.columns / width};
  }
  HEADRACE_FN u32 items(Shape frame) const { return frame.rows / height; }
  HEADRACE_FN Range reads(Part part) const {
    const u32 band = height * part.shape.columns;
    return {part.items.first * band, (part.items.last + 1) * band - 1};
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Part part) const {
    using namespace detail;
    const u32 columns = part.shape.columns;
    fill_rows(team, part, out, [in, columns, bin = *this](PixelRun run, Real<Sample>* to) {
      const Sample* corner =
          address_in(in, run.row * bin.height * columns + run.column * bin.width);
      double sums[longest_run] = {};
      for (u32 j = 0; j < bin.height; ++j) {
        for (u32 i = 0; i < bin.width; ++i) {
          const Sample* from = corner + (j * columns + i);
          for (u64 k = 0; k < run.count; ++k) sums[k] += double(from[k * bin.width]);
        }
      }
      if (bin.method == Method::mean) {
        for (u32 k = 0; k < run.count; ++k) sums[k] /= bin.width * bin.height;
      }
      for (u32 k = 0; k < run.count; ++k) to[k] = Real<Sample>(sums[k]);
    });
  }
};

}  // namespace headrace
