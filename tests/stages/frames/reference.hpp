// The frame stages as docs/reference/frames.md defines them, in float64 and with no thought for
// speed.
#pragma once

#include "support/stage_harness.hpp"

namespace headrace::test {

struct Image {
  Shape shape;
  Numbers pixels;

  double at(u32 x, u32 y) const { return pixels.at(y * shape.columns + x); }
  double& at(u32 x, u32 y) { return pixels.at(y * shape.columns + x); }
  // As a parameter.
  Value value() const { return {pixels, shape.columns}; }
};

Image filled(Shape shape, double value);
Image noisy(Shape shape, double least, double most, u32 seed = 0);
// From 0.5 to 1.5, and 0 in a few places.
Image uneven_flat(Shape shape, u32 seed = 0);

// The bytes of a frame in a GenICam format. Bits that belong to no pixel are set.
Numbers packed(const Image& image, const std::string& format, u32 stride = 0);

Image cut(const Image& image, u32 x, u32 y, Shape region);
Image binned(const Image& image, Shape bin);
Image corrected(Image image, const Image& dark, const Image& flat);
Image thresholded(Image image, double level, bool subtract = false);
Image repaired(const Image& image, const Image& mask);
Image convolved(const Image& image, const Image& kernel);

struct Box {
  double x, y, width, height;

  double centre_x() const { return x + (width - 1) / 2; }
  double centre_y() const { return y + (height - 1) / 2; }
};
using Boxes = std::vector<Box>;

// As the parameter `windows`.
Value table_of(const Boxes& boxes);
// A lenslet array: a grid at a fractional pitch, with a hole in its middle and no corners.
Boxes lenslets(Shape frame, double pitch, bool hexagonal);

// In the order of a `Centroid`'s columns.
struct Spot {
  double window, x, y, flux, sigma_x, sigma_y, covariance, maximum, saturated, flags;
};

// `weights` is a frame after correction and threshold. No pixel counts as saturated.
Spot spot_in(const Image& weights, const Box& box);
Spot spot_in(const Image& weights);
// Whether it lies on none of the box's pixels.
bool is_outside(const Spot& spot, const Box& box);
std::vector<Spot> spots_of(const Numbers& columns);
// Compares every column, to nine digits.
testing::AssertionResult same_spot(const Spot& got, const Spot& wanted);

Settings with(Settings settings, const Settings& more);

class FrameTest : public StageTest {
 protected:
  // Under the thread sanitizer, a ring of the default size takes longer to set up than a test runs.
  static constexpr u32 depth = 4;
  static Pipeline row(const std::string& dtype, u32 size, const std::vector<Step>& steps) {
    return test::row(dtype, size, steps, depth);
  }
  static Pipeline row(const std::string& dtype, Shape frame, const std::vector<Step>& steps) {
    return test::row(dtype, frame, steps, depth);
  }

  // Each lane works on a part of the frame, so its indices do not start at 0.
  static Settings in_lanes(const Settings& settings) {
    return with(settings, {{"lanes", 3}, {"replicas", 1}});
  }
  // One warp or thread, a team of three blocks or threads, and three lanes.
  static std::vector<Settings> in_each_placement(const Settings& settings) {
    std::vector<Settings> all = on_each_team(settings);
    all.push_back(in_lanes(settings));
    return all;
  }
  static std::string refusal_of(const std::string& type, const Settings& settings) {
    return refusal(row("uint16", Shape{6, 8}, {{type, settings}}));
  }
};

// A file's bytes from the folder in HEADRACE_TEST_DATA. Empty if that is not set.
Numbers recorded_bytes(const std::string& name, u32 offset, u32 count);

}  // namespace headrace::test
