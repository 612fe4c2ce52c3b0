// The `binning` stage: sums or averages rectangles of pixels.
#pragma once

#include <headrace/stages/common/bins.hpp>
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
  HEADRACE_FN u64 scratch_bytes(Part part) const {
    return detail::Bins::scratch_bytes(reads(part).size(), u64{width} * height);
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Part part,
                       Scratch& scratch) const {
    using namespace detail;
    const Bins bins(part.items.size() * height, part.shape.columns, width, height);
    bins.add_up(team, address_in(in, reads(part).first), scratch,
                [to = out.data(), is_mean = method == Method::mean, size = double(width * height)](
                    u64 bin, double sum) { to[bin] = Real<Sample>(is_mean ? sum / size : sum); });
  }
};

}  // namespace headrace
