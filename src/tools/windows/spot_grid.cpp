// Measures the spots near an estimated lattice, and refits the lattice to them from its origin
// outward.
#include "tools/windows/spot_grid.hpp"

#include <array>
#include <cmath>
#include <set>
#include <utility>

namespace headrace::detail {
namespace {

using Spots = std::vector<SpotGrid::Spot>;

// In pitches.
constexpr double spot_radius = 0.35;
constexpr double ring_radius = 0.55;
constexpr double furthest_shift = 0.3;
// Fainter spots do not move the grid, so it is the same for any `min_light`.
constexpr double light_to_fit = 0.25;

struct SpotMeasurement {
  Point centre;
  double light = 0;
};

template <class Visit>
void visit_disc(const Image& image, Point centre, double radius, Visit visit) {
  for (int y = int(std::ceil(centre.imag() - radius)); y <= centre.imag() + radius; ++y) {
    for (int x = int(std::ceil(centre.real() - radius)); x <= centre.real() + radius; ++x) {
      const Point pixel(x, y);
      if (image.contains(x, y) && std::norm(pixel - centre) <= radius * radius) {
        visit(pixel, double(image.at(x, y)));
      }
    }
  }
}

// A ring about the spot gives its background, so an uneven one does no harm.
SpotMeasurement measure(const Image& image, Point node, double pitch) {
  const double inner = spot_radius * pitch;
  SpotMeasurement measured{node};
  for (int round = 0; round < 3; ++round) {
    double ring = 0;
    double ring_pixels = 0;
    double peak = -HUGE_VAL;
    visit_disc(image, measured.centre, ring_radius * pitch, [&](Point pixel, double value) {
      if (std::norm(pixel - measured.centre) <= inner * inner) {
        peak = std::max(peak, value);
      } else {
        ring += value;
        ++ring_pixels;
      }
    });
    const double background = ring / std::max(ring_pixels, 1.0);
    Point moment;
    double total = 0;
    measured.light = 0;
    visit_disc(image, measured.centre, inner, [&](Point pixel, double value) {
      const double weight = std::max(value - background - (peak - background) / 8, 0.0);
      moment += weight * pixel;
      total += weight;
      measured.light += value - background;
    });
    if (total <= 0) return {node};
    measured.centre = moment / total;
  }
  return std::abs(measured.centre - node) <= furthest_shift * pitch ? measured
                                                                    : SpotMeasurement{node};
}

// The lit spots among the lattice's nodes up to `reach` steps from the origin.
Spots lit_spots(const Image& image, const Lattice& lattice, int reach, double least_light) {
  Spots spots;
  for (int j = -reach; j <= reach; ++j) {
    for (int i = -reach; i <= reach; ++i) {
      const Point node = lattice.at(i, j);
      if (!image.contains(int(std::lround(node.real())), int(std::lround(node.imag())))) continue;
      const SpotMeasurement measured = measure(image, node, lattice.pitch());
      if (measured.light >= least_light) spots.push_back({i, j, measured.centre});
    }
  }
  // One with no neighbour is a blemish.
  std::set<std::pair<int, int>> lit;
  for (const auto& spot : spots) lit.emplace(spot.i, spot.j);
  std::erase_if(spots, [&](const SpotGrid::Spot& spot) {
    int near = 0;
    for (int k = 0; k < 9; ++k) near += int(lit.count({spot.i + k % 3 - 1, spot.j + k / 3 - 1}));
    return near == 1;
  });
  return spots;
}

// By least squares. Empty if the spots lie on one line.
std::optional<Lattice> fit_lattice(const Spots& spots) {
  if (spots.size() < 4) return std::nullopt;
  Point mean_node;
  Point mean_centre;
  for (const auto& [i, j, centre] : spots) {
    mean_node += Point(i, j) / double(spots.size());
    mean_centre += centre / double(spots.size());
  }
  double ii = 0;
  double ij = 0;
  double jj = 0;
  Point with_i;
  Point with_j;
  for (const auto& spot : spots) {
    const double i = spot.i - mean_node.real();
    const double j = spot.j - mean_node.imag();
    ii += i * i;
    ij += i * j;
    jj += j * j;
    with_i += i * spot.centre;
    with_j += j * spot.centre;
  }
  const double determinant = ii * jj - ij * ij;
  if (determinant < 0.1) return std::nullopt;
  const Point along = (jj * with_i - ij * with_j) / determinant;
  const Point down = (ii * with_j - ij * with_i) / determinant;
  return Lattice{mean_centre - mean_node.real() * along - mean_node.imag() * down, along, down};
}

// Each fit reaches twice as far as the last, so its error never adds up to a missed spot.
std::optional<SpotGrid> grow(const Image& image, Lattice lattice, double min_light) {
  std::array<double, 4> lights{};
  for (int k = 0; k < 4; ++k)
    lights[k] = measure(image, lattice.at(k % 2, k / 2), lattice.pitch()).light;
  std::ranges::sort(lights);
  const double full = (lights[1] + lights[2]) / 2;
  if (lights[1] <= 0) return std::nullopt;

  const int furthest = int(1.5 * std::hypot(image.width, image.height) / lattice.pitch());
  for (int reach = 1; reach < 4 * furthest; reach *= 2) {
    const std::optional<Lattice> fitted =
        fit_lattice(lit_spots(image, lattice, std::min(reach, furthest), light_to_fit * full));
    if (!fitted || fitted->pitch() < 2) return std::nullopt;
    lattice = *fitted;
    if (reach >= furthest) break;
  }
  return SpotGrid{lattice, lit_spots(image, lattice, furthest, min_light * full)};
}

// Looks for a grid in the light that stands above its surroundings. Blemishes are taken to cover
// fewer than `rank` pixels, and are clipped to the level of the spots.
std::optional<SpotGrid> search(const Image& image, std::size_t rank, double min_light) {
  const float highest = 2 * brightest(image, rank);
  if (highest <= 0) return std::nullopt;
  Image capped = image;
  for (float& pixel : capped.pixels) pixel = std::clamp(pixel, -highest, highest);

  Image light = box_mean(capped, std::max(std::min(image.width, image.height) / 8, 4));
  std::ranges::transform(capped.pixels, light.pixels, light.pixels.begin(), std::minus{});
  const Image smooth = box_mean(light, 1);
  std::ranges::transform(light.pixels, smooth.pixels, light.pixels.begin(),
                         [](float own, float mean) { return own + 3 * mean; });
  const float top = brightest(light, rank);
  if (top <= 0) return std::nullopt;
  for (float& pixel : light.pixels) pixel = std::clamp(pixel / top - 0.2F, 0.0F, 1.0F);

  const std::optional<Lattice> lattice = estimate_lattice(light);
  return lattice ? grow(capped, *lattice, min_light) : std::nullopt;
}

}  // namespace

std::optional<SpotGrid> find_spot_grid(const Image& image, double min_light) {
  // Spots of a single pixel look like hot ones, so the frame is also tried as it is.
  const Image clean = despiked(image);
  for (const Image* tried : {&clean, &image}) {
    // The last rank is for a few small spots, which have fewer than 32 bright pixels.
    for (const std::size_t rank : {32, 512, 8192, 3}) {
      if (rank > image.pixels.size() / 16) continue;
      if (auto grid = search(*tried, rank, min_light)) return grid;
    }
  }
  return std::nullopt;
}

}  // namespace headrace::detail
