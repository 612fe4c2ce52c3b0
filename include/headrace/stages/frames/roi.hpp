// The `roi` stage: crops each frame to a region of interest.
#pragma once

#include <headrace/stages/frames/rows.hpp>

namespace headrace {

struct Roi {
  static constexpr const char* help = "Cuts a region of interest out of each frame";

  u32 x = 0;
  u32 y = 0;
  u32 width = 0;
  u32 height = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    constexpr double most = 1 << 28;
    declare(x, {"x", "The region's first column", "pixels", "", 0, most, true});
    declare(y, {"y", "Its first row", "pixels", "", 0, most, true});
    declare(width,
            {"width", "Its columns; by default, all from x on", "pixels", "", 1, most, true});
    declare(height, {"height", "Its rows; by default, all from y on", "pixels", "", 1, most, true});
  }

  HEADRACE_FN const char* check(Shape frame) const {
    if (x + greater(width, 1U) > frame.columns) {
      return "the region reaches past the frame's last column; lower `x` or `width`";
    }
    if (y + greater(height, 1U) > frame.rows) {
      return "the region reaches past the frame's last row; lower `y` or `height`";
    }
    return nullptr;
  }

  HEADRACE_FN static u32 output_full_scale(u32 input) { return input; }
  HEADRACE_FN Shape output_shape(Shape frame) const {
    return {height != 0 ? height : frame.rows - y, width != 0 ? width : frame.columns - x};
  }
  HEADRACE_FN u32 items(Shape frame) const { return output_shape(frame).rows; }
  HEADRACE_FN Range reads(Part part) const {
    return {index_of(part.items.first, 0, part.shape),
            index_of(part.items.last, output_shape(part.shape).columns - 1, part.shape)};
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Sample> out, Part part) const {
    detail::fill_rows<detail::long_run>(
        team, part, out, [in, part, own = *this](detail::PixelRun run, Sample* to) {
          const Sample* from =
              detail::address_in(in, own.index_of(run.row, run.column, part.shape));
          for (u32 k = 0; k < run.count; ++k) to[k] = from[k];
        });
  }

 private:
  HEADRACE_FN u32 index_of(u32 row, u32 column, Shape frame) const {
    return (y + row) * frame.columns + x + column;
  }
};

}  // namespace headrace
