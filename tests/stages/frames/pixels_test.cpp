// Tests the stages that take each pixel on its own: `correct` and `threshold`.
#include "reference.hpp"

namespace headrace::test {
namespace {

using Pixels = FrameTest;

TEST_P(Pixels, a_dark_level_keeps_negative_values) {
  const StageHarness harness =
      start(row("uint16", Shape{2, 2}, {{"correct", {{"dark", 10}}}}), "float32");
  EXPECT_TRUE(same(harness.answer({9, 12, 0, 65535}), {-1, 2, -10, 65525}));
}

TEST_P(Pixels, a_pixel_whose_calibration_is_unusable_is_masked) {
  const Settings settings{{"dark", Numbers{1, 1, 1, 1, nan, 1}},
                          {"flat", Numbers{0, -1, nan, inf, 1, 2}}};
  const StageHarness harness =
      start(row("uint16", Shape{2, 3}, {{"correct", settings}}), "float32");
  EXPECT_TRUE(same(harness.answer({9, 9, 9, 9, 9, 9}), {0, 0, 0, 0, 0, 4}));
}

TEST_P(Pixels, calibration_frames_change_whole_between_records) {
  const Shape shape{37, 53};
  const Image image = noisy(shape, -2e9, 2e9);
  const StageHarness harness =
      start(row("int32", shape, {{"correct", in_lanes({{"dark", 3}})}}), "float64");
  std::vector<Image> wanted{corrected(image, filled(shape, 3), filled(shape, 1))};
  harness.push(image.pixels);
  for (const u32 seed : {1, 2}) {
    const Image dark = noisy(shape, 0, 1000, seed);
    harness.set({{"dark", dark.value()}, {"flat", uneven_flat(shape, seed).value()}});
    harness.push(image.pixels);
    wanted.push_back(corrected(image, dark, uneven_flat(shape, seed)));
  }
  for (const Image& each : wanted) EXPECT_TRUE(same(harness.take().values, each.pixels));

  const Value turned = filled({53, 37}, 0).value();
  EXPECT_TRUE(says(harness.refusal({{"dark", turned}}), "`dark` has another shape", "each pixel"));
  EXPECT_TRUE(same(harness.answer(image.pixels), wanted.back().pixels));
}

TEST_P(Pixels, a_threshold_zeroes_what_is_at_or_below_it) {
  const StageHarness harness =
      start(row("float32", 5, {{"threshold", {{"threshold", 2}}}}), "float32");
  const Numbers pixels{-3, 2, 2.5, inf, nan};
  EXPECT_TRUE(same(harness.answer(pixels), {0, 0, 2.5, inf, nan}));
  harness.set({{"threshold_mode", "subtract"}});
  EXPECT_TRUE(same(harness.answer(pixels), {0, 0, 0.5, inf, nan}));
  harness.set({{"threshold", -4}});
  EXPECT_TRUE(same(harness.answer(pixels), {1, 6, 6.5, inf, nan}));
  // As float32, this threshold would be 2.
  harness.set({{"threshold", 2 - 1e-12}, {"threshold_mode", "keep"}});
  EXPECT_TRUE(same(harness.answer(pixels), {0, 2, 2.5, inf, nan}));
}

TEST_P(Pixels, bad_settings_are_refused) {
  const Value turned = filled({8, 6}, 1).value();
  EXPECT_TRUE(says(refusal_of("correct", {{"flat", turned}}), "`flat` has another", "6x8 uint16"));
  EXPECT_TRUE(says(refusal_of("correct", {{"dark", "1,2"}}), "`dark` has another", "one number"));
  EXPECT_TRUE(says(refusal_of("threshold", {{"threshold", "nan"}}), "`threshold`", "\"nan\""));
  EXPECT_TRUE(says(refusal_of("threshold", {{"threshold_mode", "clip"}}), "\"clip\"", "subtract"));
}

HEADRACE_ON_EVERY_BACKEND(Pixels);

}  // namespace
}  // namespace headrace::test
