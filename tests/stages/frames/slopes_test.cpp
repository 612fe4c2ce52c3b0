// Tests the `slopes` stage.
#include <cmath>

#include "reference.hpp"

namespace headrace::test {
namespace {

class SlopesStage : public FrameTest {
 protected:
  // Each port has an output of its own name.
  static StageHarness start_slopes(Shape shape, const Settings& settings) {
    Pipeline pipeline = row("int16", shape, {{"slopes", settings}});
    for (const char* port : {"flux", "valid"}) {
      pipeline.connect({"stage", port}, pipeline.add(port, "output").in, {.depth = depth});
    }
    return start(pipeline, "float32");
  }

  struct Sensor {
    Boxes boxes;
    bool interleaved = false;
    Numbers valid = Numbers(boxes.size(), 1);
    Numbers reference = Numbers(2 * boxes.size(), 0);

    Settings settings() const {
      return {{"windows", table_of(boxes)},
              {"order", interleaved ? "xyxy" : "xxyy"},
              {"valid", valid},
              {"reference", reference}};
    }
  };

  static void expect_next(const StageHarness& harness, const Sensor& sensor, const Image& weights) {
    const auto count = u32(sensor.boxes.size());
    Numbers slopes(2 * count, 0);
    Numbers flux;
    Numbers used;
    for (u32 i = 0; i < count; ++i) {
      const Spot spot = spot_in(weights, sensor.boxes[i]);
      flux.push_back(spot.flux);
      used.push_back(spot.flux > 0 && !is_outside(spot, sensor.boxes[i]) ? sensor.valid[i] : 0);
      if (used[i] == 0) continue;
      const u32 x = sensor.interleaved ? 2 * i : i;
      const u32 y = sensor.interleaved ? 2 * i + 1 : count + i;
      slopes[x] = spot.x - sensor.boxes[i].centre_x() - sensor.reference[x];
      slopes[y] = spot.y - sensor.boxes[i].centre_y() - sensor.reference[y];
    }
    EXPECT_TRUE(same(harness.take().values, slopes, 2e-6));
    EXPECT_TRUE(same(harness.take("flux").values, as_float32(flux)));
    EXPECT_TRUE(same(harness.take_as("uint8", "valid"), used));
  }
};

TEST_P(SlopesStage, a_slope_counts_from_the_windows_centre) {
  Image image = filled({4, 4}, 0);
  image.at(2, 1) = 7;
  EXPECT_TRUE(
      same(start_slopes({4, 4}, {{"windows", "0,0,4,4"}}).answer(image.pixels), {0.5, -0.5}));
}

TEST_P(SlopesStage, a_dark_window_gives_0_and_a_flag_whatever_its_reference) {
  const StageHarness harness =
      start_slopes({2, 4}, {{"windows", "0,0,2,2,2,0,2,2"}, {"reference", "1,2,3,4"}});
  const auto expect = [&](u32 flags, const Numbers& slopes, const Numbers& used) {
    harness.push({0, 0, 5, 0, 0, 0, 0, 0});
    const Reply reply = harness.take();
    EXPECT_EQ(reply.flags, flags);
    EXPECT_TRUE(same(reply.values, slopes));
    EXPECT_TRUE(same(harness.take("flux").values, {0, 5}));
    EXPECT_TRUE(same(harness.take_as("uint8", "valid"), used));
  };
  expect(RecordFlag::no_flux, {0, -2.5, 0, -4.5}, {0, 1});
  // One that is not in use is not missed.
  harness.set({{"valid", "0,1"}});
  expect(0, {0, -2.5, 0, -4.5}, {0, 1});
  harness.set({{"min_flux", 5}});
  expect(RecordFlag::no_flux, {0, 0, 0, 0}, {0, 0});
}

TEST_P(SlopesStage, a_centroid_outside_its_window_gives_0_and_a_flag) {
  const StageHarness harness = start_slopes({3, 3}, {{"windows", "0,0,3,3"}, {"reference", "1,2"}});
  for (const Numbers& frame :
       {Numbers{0, 0, 0, -9, 0, 10, 0, 0, 0}, Numbers{0, 0, 0, 10, 0, -9, 0, 0, 0},
        Numbers{0, -3, 0, 0, 0, 0, 0, 10, 0}, Numbers{0, 10, 0, 0, 0, 0, 0, -3, 0}}) {
    harness.push(frame);
    const Reply reply = harness.take();
    EXPECT_EQ(reply.flags, RecordFlag::no_flux);
    EXPECT_TRUE(same(reply.values, {0, 0}));
    EXPECT_GT(harness.take("flux").values.at(0), 0);
    EXPECT_TRUE(same(harness.take_as("uint8", "valid"), {0}));
  }
  EXPECT_TRUE(same(harness.answer({0, 0, 0, -1, 0, 9, 0, 0, 0}), {0.25, -2}));
}

TEST_P(SlopesStage, pure_noise_gives_no_slope_past_its_window) {
  const Shape shape{97, 113};
  const Sensor sensor{lenslets(shape, 7.3, false)};
  const StageHarness harness = start_slopes(shape, sensor.settings());
  const Image image = noisy(shape, -100, 100);
  harness.push(image.pixels);
  expect_next(harness, sensor, image);
  for (const double slope : harness.answer(image.pixels)) EXPECT_LE(std::abs(slope), 4.5);
}

TEST_P(SlopesStage, both_orders_and_grids_agree_with_float64_in_every_placement) {
  const Shape shape{97, 113};
  const Image image = noisy(shape, -100, 4000);
  for (const bool interleaved : {false, true}) {
    Sensor sensor{lenslets(shape, 7.3, interleaved), interleaved};
    const auto count = u32(sensor.boxes.size());
    for (const Settings& placement : in_each_placement({{"threshold", 3900}})) {
      const StageHarness harness = start_slopes(shape, with(sensor.settings(), placement));
      harness.push(image.pixels);

      Sensor changed = sensor;
      changed.valid = noise(count, 0, 1);
      changed.reference = uneven_flat({2, count}).pixels;
      const Image dark = noisy(shape, 0, 200, 1);
      harness.set({{"valid", changed.valid},
                   {"reference", changed.reference},
                   {"dark", dark.value()},
                   {"threshold", 10}});
      harness.push(image.pixels);

      expect_next(harness, sensor, thresholded(image, 3900));
      expect_next(harness, changed, thresholded(corrected(image, dark, filled(shape, 1)), 10));
    }
  }
}

TEST_P(SlopesStage, whole_and_fractional_levels_agree_with_float64) {
  const Shape shape{31, 45};
  const Image image = noisy(shape, -100, 400);
  const Sensor sensor{lenslets(shape, 8, false)};
  const StageHarness harness = start_slopes(shape, sensor.settings());
  for (const double dark : {0.0, -30.0, 12.5, -3e6}) {
    for (const double level : {100.0, 99.5, -20.5, 3e6}) {
      for (const bool subtracts : {false, true}) {
        harness.set({{"dark", dark},
                     {"threshold", level},
                     {"threshold_mode", subtracts ? "subtract" : "keep"}});
        harness.push(image.pixels);
        const Image light = corrected(image, filled(shape, dark), filled(shape, 1));
        expect_next(harness, sensor, thresholded(light, level, subtracts));
      }
    }
  }
}

TEST_P(SlopesStage, a_recorded_frame_with_a_negative_background_agrees_with_float64) {
  const Shape shape{512, 512};
  const Numbers bytes = recorded_bytes("sh_mmt_int16.fits", 5760, 2 * shape.size());
  if (bytes.empty()) GTEST_SKIP() << "HEADRACE_TEST_DATA is not set";
  Image image{shape, {}};
  for (u32 i = 0; i < bytes.size(); i += 2) {
    image.pixels.push_back(i16(u16(256 * bytes[i] + bytes[i + 1])));
  }
  const Sensor sensor{lenslets(shape, 29.7, false)};
  const StageHarness harness =
      start_slopes(shape, with(sensor.settings(), {{"dark", -183}, {"threshold", 50}}));
  harness.push(image.pixels);
  expect_next(harness, sensor,
              thresholded(corrected(image, filled(shape, -183), filled(shape, 1)), 50));
}

TEST_P(SlopesStage, lists_that_do_not_match_the_windows_are_refused) {
  const auto against = [](const Settings& settings) {
    return refusal_of("slopes", with({{"windows", "0,0,2,2,2,0,2,2,4,0,2,2"}}, settings));
  };
  EXPECT_TRUE(says(refusal_of("slopes", {}), "needs `windows`", "x, y, width and height"));
  EXPECT_TRUE(says(against({{"valid", "1,1"}}), "`valid` is not as long", "each window"));
  EXPECT_TRUE(says(against({{"valid", "1,2,1"}}), "\"2\"", "from 0 to 1"));
  EXPECT_TRUE(says(against({{"reference", "0,0,0"}}), "`reference` is not", "two numbers"));
  EXPECT_TRUE(says(against({{"reference", filled({3, 2}, 0).value()}}), "`order`", "transpose"));
  EXPECT_TRUE(says(against({{"order", "yx"}}), "\"yx\"", "xxyy or xyxy"));
  EXPECT_TRUE(says(against({{"flat", "1,2"}}), "`flat` has another", "each pixel"));
}

HEADRACE_ON_EVERY_BACKEND(SlopesStage);

}  // namespace
}  // namespace headrace::test
