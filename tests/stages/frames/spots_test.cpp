// Tests the `spots` stage. tests/python compares it with SciPy, on hard and on real pictures.
#include <headrace/stages/frames/spots.hpp>

#include "reference.hpp"

namespace headrace::test {
namespace {

// The x, y, flux and pixels of each region of pixels above 0, by a flood fill.
Numbers flooded(Image image, bool by_corners) {
  Numbers rows;
  const auto [height, width] = image.shape;
  for (u32 first = 0; first < image.pixels.size(); ++first) {
    std::array<double, 4> sums{};
    for (std::vector<std::pair<u32, u32>> open{{first % width, first / width}}; !open.empty();) {
      const auto [x, y] = open.back();
      open.pop_back();
      if (x >= width || y >= height || image.at(x, y) <= 0) continue;
      const double weight = std::exchange(image.at(x, y), 0);
      sums = {sums[0] + weight * x, sums[1] + weight * y, sums[2] + weight, sums[3] + 1};
      for (u32 k = 0; k < 9; ++k) {
        if (by_corners || k % 2 == 1) open.emplace_back(x + k % 3 - 1, y + k / 3 - 1);
      }
    }
    if (sums[3] != 0)
      rows.insert(rows.end(), {sums[0] / sums[2], sums[1] / sums[2], sums[2], sums[3]});
  }
  return rows;
}

class SpotFinders : public FrameTest {
 protected:
  static constexpr Shape small{3, 5};

  static Result<headrace::Spot> search(const headrace::Run& run, const Numbers& pixels) {
    const std::vector<float> frame(pixels.begin(), pixels.end());
    EXPECT_EQ(run.writer<float>("in").push(frame), Status::ok);
    return run.reader<headrace::Spot>("out").take(wait_limit);
  }

  static Numbers rows_in(const Result<headrace::Spot>& result) {
    EXPECT_TRUE(result);
    Numbers rows;
    for (const headrace::Spot& spot : result.values)
      rows.insert(rows.end(), {spot.x, spot.y, spot.flux, double(spot.pixels)});
    return rows;
  }
};

TEST_P(SpotFinders, pixels_that_touch_at_a_corner_are_one_spot) {
  const headrace::Run run(row("float32", small, {{"spots"}}), options());
  const Numbers frame{0, 3, 0, 0, 7,  //
                      5, 0, 0, 0, 0,  //
                      0, 0, 0, 0, 0};
  EXPECT_TRUE(same(rows_in(search(run, frame)), {0.375, 0.625, 8, 2, 4, 0, 7, 1}));
  run.set("stage", {{"min_pixels", 2}});
  EXPECT_TRUE(same(rows_in(search(run, frame)), {0.375, 0.625, 8, 2}));
  run.set("stage", {{"min_pixels", 1}, {"touch", "sides"}, {"threshold", 3}});
  EXPECT_TRUE(same(rows_in(search(run, frame)), {4, 0, 7, 1, 0, 1, 5, 1}));
  EXPECT_TRUE(same(rows_in(search(run, Numbers(small.size()))), {}));
}

TEST_P(SpotFinders, a_frame_with_too_many_is_flagged_and_counted) {
  const headrace::Run run(row("float32", small, {{"spots", {{"max_spots", 2}}}}), options());
  const Result<headrace::Spot> result = search(run, {1, 0, 2, 0, 3, 0, 0, 0, 0, 0, 4, 0, 5, 0, 6});
  EXPECT_TRUE(same(rows_in(result), {0, 0, 1, 1, 2, 0, 2, 1}));
  EXPECT_EQ(result.flags, RecordFlag::truncated);
  EXPECT_EQ(result.omitted, 4);
  EXPECT_EQ(run.counters().omitted, 4);
}

TEST_P(SpotFinders, doubtful_pixels_flag_the_frame_and_masked_ones_do_not) {
  Image flat = filled(small, 2);
  flat.at(4, 2) = 0;
  const Settings settings{{"dark", 1}, {"flat", flat.value()}, {"saturation", 9}};
  const headrace::Run run(row("float32", small, {{"spots", settings}}), options());
  Result<headrace::Spot> result = search(run, {9, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, nan});
  ASSERT_TRUE(same(rows_in(result), {0, 0, 4, 1, 2, 0, 1, 1}));
  EXPECT_EQ(result.flags, RecordFlag::saturated);
  EXPECT_EQ(result.values[0].flags, CentroidFlag::saturated);
  EXPECT_EQ(result.values[1].flags, 0);
  result = search(run, {3, nan, 0, 0, 0, 0, 0, 0, inf, 0, 0, 0, 0, 0, 99});
  EXPECT_TRUE(same(rows_in(result), {0, 0, 1, 1}));
  EXPECT_EQ(result.flags, RecordFlag::has_nan);
}

// Near a half, regions are as long and as tangled as they get.
TEST_P(SpotFinders, every_team_agrees_with_a_flood_fill_at_any_density) {
  constexpr Shape shape{67, 45};
  for (const Settings& team : on_each_team({})) {
    const headrace::Run run(row("float32", shape, {{"spots", team}}), options());
    for (const u32 lit : {3, 41, 59, 80, 100}) {
      const Image frame = noisy(shape, lit - 99.0, lit, lit);
      for (const bool by_corners : {true, false}) {
        run.set("stage", {{"touch", by_corners ? "corners" : "sides"}});
        EXPECT_TRUE(same(rows_in(search(run, frame.pixels)), flooded(frame, by_corners), 1e-9))
            << lit;
      }
    }
  }
}

HEADRACE_ON_EVERY_BACKEND(SpotFinders);

}  // namespace
}  // namespace headrace::test
