// The `slopes` stage: the shift of each spot of a Shack-Hartmann sensor.
#pragma once

#include <headrace/stages/frames/windows.hpp>

namespace headrace {

struct Slopes : detail::WindowSettings {
  static constexpr const char* help =
      "Gives each window's shift of its spot: Shack-Hartmann slopes";
  static constexpr const char* outputs = "out|flux|valid";

  enum class Order : u8 { xxyy, xyxy };

  Array<u8> valid;
  Array<double> reference;
  Order order = Order::xxyy;
  double min_flux = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    windows.parameters(declare);
    SpotSettings::parameters(declare);
    declare(valid, {"valid", "1 for each window that is used, and 0 for the others", "", "", 0, 1});
    declare(reference, {"reference", "What is subtracted from the slopes, in their order", "pixels",
                        "", -largest, largest});
    declare(order, {.name = "order",
                    .help = "All x and then all y, or x and y of each window in turn",
                    .choices = "xxyy|xyxy",
                    .fixed = true});
    declare(min_flux,
            {"min_flux", "A window with no more than this gives slope 0", "", "", 0, largest});
  }

  HEADRACE_FN const char* check(Shape frame) const {
    if (const char* problem = windows.check(frame)) return problem;
    if (valid.size() != 0 && valid.size() != windows.count()) {
      return "`valid` is not as long as `windows`; give one number for each window";
    }
    if (reference.size() != 0 && reference.size() != 2 * windows.count()) {
      return "`reference` is not as long as the slopes; give two numbers for each window";
    }
    // A table has a row for each window, or one for each axis.
    const u32 columns = order == Order::xyxy ? 2 : windows.count();
    if (reference.columns() > 1 && reference.columns() != columns) {
      return "`reference` is a table in the other `order`; transpose it, or give a flat list";
    }
    return weights.calibration.check(frame);
  }

  HEADRACE_FN u32 items(Shape /*frame*/) const { return windows.count(); }
  HEADRACE_FN u32 planes(u32 port) const { return port == 0 && order == Order::xxyy ? 2 : 1; }
  HEADRACE_FN Shape output_shape(Shape /*frame*/, u32 port) const {
    return {1, windows.count() * (port == 0 ? 2 : 1)};
  }
  HEADRACE_FN u64 scratch_bytes(Part part) const { return windows.scratch_bytes<Sums>(part); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<float> out, Out<float> flux, Out<u8> used,
                       Part part, Scratch& scratch) const {
    using namespace detail;
    u32 flags = 0;
    const auto sum = [&, summer = first_summer_of(in)](const PixelLine& line, u32 place) {
      u32 doubts = 0;
      const Sums sums = summer(line, doubts);
      if (doubts != 0) [[unlikely]]
        flags |= valid.value_or(part.items.first + place, 1) != 0 ? doubts : 0;
      return sums;
    };
    windows.measure<Sums>(
        team, part, scratch, sum, [&](u32 place, const Window& bounds, const Sums& sums) {
          const u32 window = part.items.first + place;
          const bool wanted = valid.value_or(window, 1) != 0;
          const double mean_x = quotient(sums.x, sums.flux);
          const double mean_y = quotient(sums.y, sums.flux);
          // Negative weights, as in noise, can put the centroid anywhere.
          const bool lit = all_of(sums.flux > min_flux, bounds.holds(mean_x, mean_y));
          if (wanted && !lit) flags |= RecordFlag::no_flux;
          const auto slope = [&](u32 axis, double mean) {
            const double shift =
                mean - reference.value_or(index_of(window, axis, windows.count()), 0);
            return wanted && lit ? float(shift) : 0;
          };
          // All is read before any is written, so that a GPU overlaps the two axes.
          const float x = slope(0, mean_x);
          const float y = slope(1, mean_y);
          const u32 x_at = index_of(place, 0, part.items.size());
          const u32 y_at = index_of(place, 1, part.items.size());
          out[x_at] = x;
          out[y_at] = y;
          flux[place] = float(sums.flux);
          used[place] = wanted && lit ? 1 : 0;
        });
    flags = team.reduce(flags, BitOr{});
    out.flag(flags);
    flux.flag(flags);
    used.flag(flags);
  }

 private:
  using Sums = detail::FirstMoments;

  HEADRACE_FN u32 index_of(u32 window, u32 axis, u32 count) const {
    return order == Order::xxyy ? axis * count + window : 2 * window + axis;
  }
};

}  // namespace headrace
