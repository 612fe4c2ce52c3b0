// The frames of the `atoms` workload: a square array of traps, about half of which hold an atom.
#pragma once

#include <algorithm>
#include <headrace/detail/platform/arithmetic.hpp>
#include <vector>

#include "dma.hpp"

namespace headrace::bench {

struct AtomRecords {
  static constexpr u32 side = 256;
  static constexpr u32 across = 10;
  static constexpr u32 sites = across * across;
  static constexpr u32 window = 5;

  AtomRecords();

  void write(u64 number, u16* slot) const;

  // `found` has a 1 for each site whose flux is above its limit, and a 0 for the others.
  template <class Number>
  bool is_right(u64 number, const std::vector<Number>& found) const {
    return std::ranges::equal(found, answers[number % rotation]);
  }

  std::vector<u32> corners;  // each site's first pixel
  std::vector<float> limits;
  std::vector<std::vector<u16>> frames;
  std::vector<std::vector<u8>> answers;
};

}  // namespace headrace::bench
