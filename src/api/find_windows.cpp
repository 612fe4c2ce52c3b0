// `find_windows`: turns the grid of spots in a reference frame into Shack-Hartmann windows.
#include <algorithm>
#include <cmath>
#include <headrace/find_windows.hpp>

#include "base/settings.hpp"
#include "formats/array_file.hpp"
#include "tools/windows/spot_grid.hpp"

namespace headrace {
namespace detail {
namespace {

constexpr const char* finder_name = "reference";
constexpr u64 least_frame_side = 8;
constexpr u64 most_frame_pixels = u64{1} << 26;

struct WindowFinder {
  double min_light = 0.25;
  u32 size = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(min_light, {.name = "min_light", .min = 0.001, .max = 1});
    declare(size, {.name = "size", .min = 1});
  }
};

Image reference_image(const Graph::Vertex& vertex, const Value& reference) {
  if (reference.list() != nullptr) {
    refuse(finder_name, "is a list; give an array of numbers with its columns, or a file");
  }
  const Value frame = reference.typed_array() != nullptr
                          ? reference
                          : read_mean_frame(vertex, reference, most_frame_pixels);
  const u64 pixels = frame.typed_array()->size();
  const u64 columns = frame.columns();
  if (columns == 0 || pixels % columns != 0) {
    refuse(finder_name, "is not a frame of whole rows; give its `shape` as ROWSxCOLUMNS");
  }
  if (std::min(columns, pixels / columns) < least_frame_side || pixels > most_frame_pixels) {
    refuse(finder_name, "has " + Extents{{pixels / columns, columns}}.text() +
                            " pixels; give a frame from 8x8 to 8192x8192");
  }
  return levelled(*frame.typed_array(), int(columns));
}

// The side of the largest upright squares that do not overlap, in whole pixels. A pitch that is
// whole may be measured a little short.
double largest_side(const Lattice& lattice) {
  double side = HUGE_VAL;
  for (const Point step :
       {lattice.along, lattice.down, lattice.along + lattice.down, lattice.along - lattice.down}) {
    side = std::min(side, std::max(std::abs(step.real()), std::abs(step.imag())));
  }
  return std::floor(side + 0.05);
}

struct WindowExtent {
  double start;
  double length;
};

// At the frame's edge a window shrinks about its centre. It may reach less than half a pixel
// outside, since it then has the same pixels.
WindowExtent extent_about(double centre, double side, int frame) {
  const double length =
      std::min(side, std::floor(2 * (std::min(centre, frame - 1 - centre) + 0.95)));
  return {std::round((centre - (length - 1) / 2) * 100) / 100 + 0.0, length};
}

}  // namespace
}  // namespace detail

Value find_windows(const Value& reference, const Settings& settings) {
  using namespace detail;
  const Graph::Vertex vertex{finder_name, "find_windows", settings};
  const auto finder = bind<WindowFinder>(vertex);
  const Image image = reference_image(vertex, reference);
  const std::optional<SpotGrid> grid = find_spot_grid(image, finder.min_light);
  if (!grid) {
    refuse(finder_name,
           "shows no regular grid of spots; give a frame with at least 2 x 2 of them, "
           "4 to 500 pixels apart, and for a raw file check `dtype`, `shape` and `big_endian`");
  }

  const double side = finder.size != 0 ? finder.size : largest_side(grid->lattice);
  std::vector<double> rows;
  for (const SpotGrid::Spot& spot : grid->spots) {
    const Point centre = grid->lattice.at(spot.i, spot.j);
    const WindowExtent x = extent_about(centre.real(), side, image.width);
    const WindowExtent y = extent_about(centre.imag(), side, image.height);
    if (2 * std::min(x.length, y.length) < side) continue;
    rows.insert(rows.end(), {x.start, y.start, x.length, y.length});
  }
  if (rows.empty()) {
    refuse(finder_name,
           "has no window that is lit and fits the frame; lower `min_light` or `size`");
  }
  return {rows, 4};
}

}  // namespace headrace
