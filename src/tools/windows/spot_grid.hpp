// Finds the grid of spots in a Shack-Hartmann frame.
#pragma once

#include <optional>
#include <vector>

#include "tools/windows/lattice.hpp"

namespace headrace::detail {

struct SpotGrid {
  struct Spot {
    int i;
    int j;
    Point centre;
  };

  Lattice lattice;          // fitted to all the spots
  std::vector<Spot> spots;  // row by row
};

// Finds the spots that have at least `min_light` of the brightest ones' light. `image` comes from
// `levelled`.
std::optional<SpotGrid> find_spot_grid(const Image& image, double min_light);

}  // namespace headrace::detail
