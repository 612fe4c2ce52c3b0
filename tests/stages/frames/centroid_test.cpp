// Tests the `centroid` stage.
#include <cmath>
#include <headrace/stages/frames/spot.hpp>

#include "reference.hpp"

namespace headrace::test {
namespace {

class Centroids : public FrameTest {
 protected:
  static StageHarness start_centroid(const std::string& dtype, Shape shape,
                                     const Settings& settings = {}) {
    return start(row(dtype, shape, {{"centroid", settings}}), "centroid");
  }

  static Spot only_spot(const StageHarness& harness, const Numbers& pixels) {
    const std::vector<Spot> spots = spots_of(harness.answer(pixels));
    EXPECT_EQ(spots.size(), 1U);
    return spots.at(0);
  }

  static void expect_windows(const Numbers& columns, const Image& weights, const Boxes& boxes) {
    const std::vector<Spot> spots = spots_of(columns);
    ASSERT_EQ(spots.size(), boxes.size());
    for (u32 i = 0; i < boxes.size(); ++i) {
      Spot wanted = spot_in(weights, boxes[i]);
      wanted.window = i;
      ASSERT_TRUE(same_spot(spots[i], wanted));
    }
  }
};

TEST_P(Centroids, a_pixels_centre_is_at_its_column_and_row) {
  Image image = filled({4, 4}, 0);
  image.at(2, 1) = 7;
  EXPECT_TRUE(same_spot(only_spot(start_centroid("uint16", {4, 4}), image.pixels),
                        {0, 2, 1, 7, 0, 0, 0, 7, 0, 0}));
}

TEST_P(Centroids, one_that_lies_outside_its_window_or_frame_is_flagged) {
  for (const Settings& settings : {Settings{}, Settings{{"windows", "0,0,3,3"}}}) {
    const StageHarness harness = start_centroid("int16", {3, 3}, settings);
    harness.push({0, 0, 0, -9, 0, 10, 0, 0, 0});
    const Reply reply = harness.take();
    const Spot spot = spots_of(reply.values).at(0);
    EXPECT_EQ(reply.flags, RecordFlag::no_flux);
    EXPECT_TRUE(
        same({spot.x, spot.flags}, {20, CentroidFlag::outside | CentroidFlag::negative_variance}));
  }
}

TEST_P(Centroids, a_lone_pixel_is_found_anywhere_in_a_dim_row) {
  const Shape shape{1, 101};
  const Value ones = filled(shape, 1).value();
  for (const Settings& calibration :
       {Settings{{"dark", 1}}, Settings{{"dark", ones}}, Settings{{"dark", 1}, {"flat", ones}},
        Settings{{"dark", ones}, {"flat", ones}}}) {
    const StageHarness harness =
        start_centroid("uint16", shape, with(calibration, {{"threshold", 10}}));
    for (u32 x = 0; x < shape.columns; ++x) {
      Image image = filled(shape, 5);
      image.at(x, 0) = 12;
      ASSERT_TRUE(
          same_spot(only_spot(harness, image.pixels), {0, double(x), 0, 11, 0, 0, 0, 11, 0, 0}));
    }
  }
}

TEST_P(Centroids, a_saturated_frame_overflows_no_sum) {
  const Spot spot =
      only_spot(start_centroid("uint16", {512, 512}), filled({512, 512}, 65535).pixels);
  const double sigma = std::sqrt((512 * 512 - 1) / 12.0);
  EXPECT_TRUE(same({spot.flux, spot.x, spot.y}, {17'179'607'040, 255.5, 255.5}));
  EXPECT_TRUE(same_spot(spot, {0, 255.5, 255.5, spot.flux, sigma, sigma, 0, 65535, 512 * 512,
                               CentroidFlag::saturated}));
}

TEST_P(Centroids, pixels_below_the_dark_level_weigh_against_the_spot) {
  const StageHarness harness = start_centroid("uint16", {1, 11}, {{"dark", 10}});
  EXPECT_TRUE(same_spot(only_spot(harness, {9, 12, 9, 10, 14, 18, 14, 10, 9, 12, 9}),
                        {0, 5, 0, 16, 0.5, 0, 0, 8, 0, 0}));
  EXPECT_TRUE(same_spot(only_spot(harness, {9, 10, 10, 10, 10, 18, 10, 10, 10, 10, 9}),
                        {0, 5, 0, 6, nan, 0, 0, 8, 0, CentroidFlag::negative_variance}));
}

TEST_P(Centroids, a_frame_without_light_gives_its_centre_and_a_flag) {
  const StageHarness harness = start_centroid("uint16", {3, 4});
  harness.push(Numbers(12, 0));
  const Reply reply = harness.take();
  EXPECT_EQ(reply.flags, RecordFlag::no_flux);
  EXPECT_TRUE(same(reply.values, {0, 1.5, 1, 0, 0, 0, 0, 0, 0, CentroidFlag::no_flux}));
}

TEST_P(Centroids, saturation_is_judged_before_correction_and_not_where_masked) {
  const StageHarness harness =
      start_centroid("uint16", {1, 4}, {{"dark", 95}, {"flat", "0,2,1,2"}, {"saturation", 4095}});
  const Spot spot = only_spot(harness, {4095, 4095, 95, 4095});
  EXPECT_TRUE(same_spot(spot, {0, 2, 0, 4000, 1, 0, 0, 2000, 2, CentroidFlag::saturated}));
}

TEST_P(Centroids, a_pixel_that_is_not_finite_counts_as_0_and_is_flagged) {
  const StageHarness harness = start_centroid("float32", {2, 2});
  harness.push({nan, 3, -inf, 3});
  const Reply reply = harness.take();
  EXPECT_EQ(reply.flags, RecordFlag::has_nan);
  EXPECT_TRUE(same(reply.values, {0, 1, 0.5, 6, 0, 0.5, 0, 3, 0, CentroidFlag::has_nan}));
}

TEST_P(Centroids, a_whole_frame_agrees_with_float64_in_every_placement) {
  const Shape shape{131, 173};
  Image image = noisy(shape, 0, 400);
  for (u32 i = 0; i < 90; ++i) image.at(60 + i, 20 + i) += 30'000;
  for (const Settings& placement : in_each_placement({{"dark", 150}})) {
    const StageHarness harness = start_centroid("uint16", shape, placement);
    EXPECT_TRUE(same_spot(only_spot(harness, image.pixels),
                          spot_in(corrected(image, filled(shape, 150), filled(shape, 1)))));
    for (const bool subtract : {false, true}) {
      const Image dark = noisy(shape, 100, 200, subtract ? 1 : 2);
      harness.set({{"dark", dark.value()},
                   {"flat", uneven_flat(shape, 3).value()},
                   {"threshold", 50},
                   {"threshold_mode", subtract ? "subtract" : "keep"}});
      const Image weights =
          thresholded(corrected(image, dark, uneven_flat(shape, 3)), 50, subtract);
      EXPECT_TRUE(same_spot(only_spot(harness, image.pixels), spot_in(weights)));
    }
  }
}

TEST_P(Centroids, windows_at_a_fractional_pitch_agree_with_float64) {
  const Shape shape{97, 113};
  const Image image = noisy(shape, 0, 4000);
  const Image dark = noisy(shape, 0, 200, 1);
  for (const bool hexagonal : {false, true}) {
    const Boxes boxes = lenslets(shape, 7.3, hexagonal);
    const Settings settings{{"windows", table_of(boxes)}, {"dark", dark.value()}};
    expect_windows(start_centroid("uint16", shape, in_lanes(settings)).answer(image.pixels),
                   corrected(image, dark, filled(shape, 1)), boxes);
  }
}

TEST_P(Centroids, windows_may_overlap_differ_in_size_and_come_in_any_order) {
  const Shape shape{97, 113};
  Image image = noisy(shape, 1, 4000);
  image.at(0, 0) = 0;
  const Boxes boxes{
      {112, 96, 1, 1}, {0, 0, 113, 97}, {0, 0, 1, 1}, {9.5, 4.5, 70, 2}, {3, 1, 1, 90}};
  const Settings team{{"windows", table_of(boxes)}, {"team_size", 3}, {"replicas", 1}};
  const StageHarness harness = start_centroid("uint16", shape, team);
  harness.push(image.pixels);
  const Reply reply = harness.take();
  EXPECT_EQ(reply.flags, RecordFlag::no_flux);
  expect_windows(reply.values, image, boxes);
  EXPECT_TRUE(says(harness.refusal({{"windows", "0,0,1,1"}}), "`windows` is fixed", "new run"));
}

TEST_P(Centroids, a_recorded_laser_beam_is_where_scipy_finds_it) {
  const Numbers pixels = recorded_bytes("beam_hene_8bit.pgm", 16, 960 * 1280);
  if (pixels.empty()) GTEST_SKIP() << "HEADRACE_TEST_DATA is not set";
  const StageHarness harness = start_centroid("uint8", {960, 1280});
  const auto position = [&] {
    const Spot spot = only_spot(harness, pixels);
    return Numbers{spot.x, spot.y};
  };
  EXPECT_TRUE(same(position(), {649.7231, 491.2801}, 1e-4));
  harness.set({{"threshold", 20}});
  EXPECT_TRUE(same(position(), {651.3917, 491.1281}, 1e-4));
  harness.set({{"threshold_mode", "subtract"}});
  EXPECT_TRUE(same(position(), {651.2837, 491.1493}, 1e-4));
}

TEST_P(Centroids, bad_windows_and_calibrations_are_refused) {
  const auto against = [](const char* windows) {
    return refusal_of("centroid", {{"windows", windows}});
  };
  EXPECT_TRUE(says(against("0,0,4"), "four numbers", "x, y, width and height"));
  EXPECT_TRUE(says(against("0,0,4,0"), "has no pixel", "1 or more"));
  EXPECT_TRUE(says(against("0,0,4,nan"), "`windows`", "\"nan\""));
  for (const char* outside : {"-1,0,4,4", "5,0,4,4", "0,2.6,4,4", "1e300,0,1e300,1"}) {
    EXPECT_TRUE(says(against(outside), "outside the frame", "move it in"));
  }
  EXPECT_TRUE(says(refusal_of("centroid", {{"dark", "1,2"}}), "`dark` has another", "one number"));
}

HEADRACE_ON_EVERY_BACKEND(Centroids);

}  // namespace
}  // namespace headrace::test
