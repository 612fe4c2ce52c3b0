// `Peak`: what the `peaks` stage gives for each peak.
#pragma once

#include <headrace/stages/common/row_flags.hpp>

namespace headrace {

// Bits of a peak's flags.
struct PeakFlag : RowFlag {
  static constexpr u32 saturated = 1;   // the sample is at the end of the digitizer's scale
  static constexpr u32 width_cut = 2;   // the range ends before one flank has come down
  static constexpr u32 gate_cut = 4;    // the gate reaches outside the range
  static constexpr u32 near_nan = 8;    // a NaN ended the search for a base, or lies in the gate
  static constexpr u32 truncated = 16;  // `max_peaks` left out later peaks of this range
  static constexpr u32 distance_cut = 512;  // `distance` was applied before a long ascent had ended
};

// Positions count from the record's start, or with `continuous` from the stream's.
struct Peak {
  u32 range;
  u32 flags;
  u64 index;
  double height;
  double prominence;
  double width;
  double left;
  double right;
  double area;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(range, "range");
    declare(index, "index");
    declare(height, "height");
    declare(prominence, "prominence");
    declare(width, "width");
    declare(left, "left");
    declare(right, "right");
    declare(area, "area");
    declare(flags, "flags");
  }
};

}  // namespace headrace
