// The camera workloads' frames: a wandering spot on a noisy, uneven sensor.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <vector>

namespace headrace::bench {

struct FrameRecords {
  struct Spot {
    double x;
    double y;
    double flux;
  };

  static constexpr float threshold = 50;

  explicit FrameRecords(u32 pixels_a_side);

  u32 size() const { return side * side; }
  // Writes `count` pixels of frame `number`, from `first`.
  void write(u64 number, u16* slot, u32 first, u32 count) const;
  // Against float64, within what float32 sums allow.
  bool is_right(u64 number, Spot spot) const;

  u32 side;
  std::vector<float> dark;
  std::vector<float> flat;
  std::vector<std::vector<u16>> frames;
  std::vector<Spot> answers;
};

}  // namespace headrace::bench
