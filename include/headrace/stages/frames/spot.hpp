// `Centroid`: what the `centroid` stage gives for each spot.
#pragma once

#include <headrace/stages/common/row_flags.hpp>

namespace headrace {

// Bits of a centroid's flags.
struct CentroidFlag : RowFlag {
  static constexpr u32 no_flux = 1;            // the flux is not above 0; x and y are the centre
  static constexpr u32 saturated = 2;          // a pixel is at the end of the camera's scale
  static constexpr u32 has_nan = 4;            // a pixel that is not finite was taken as 0
  static constexpr u32 negative_variance = 8;  // negative pixels outweigh the spot; a sigma is NaN
  static constexpr u32 outside = 16;           // they even put it outside its window
};

// Positions count from the frame's first pixel, and x is the column.
struct Centroid {
  u32 window;
  u32 flags;
  double x;
  double y;
  double flux;
  double sigma_x;
  double sigma_y;
  double covariance;
  double maximum;
  u64 saturated;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(window, "window");
    declare(x, "x");
    declare(y, "y");
    declare(flux, "flux");
    declare(sigma_x, "sigma_x");
    declare(sigma_y, "sigma_y");
    declare(covariance, "covariance");
    declare(maximum, "maximum");
    declare(saturated, "saturated");
    declare(flags, "flags");
  }
};

}  // namespace headrace
