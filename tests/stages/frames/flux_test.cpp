// Tests the `flux` stage.
#include "reference.hpp"

namespace headrace::test {
namespace {

class Fluxes : public FrameTest {};

TEST_P(Fluxes, each_window_gets_the_sum_of_its_corrected_pixels) {
  constexpr Shape shape{61, 70};
  const Boxes boxes = lenslets(shape, 7.3, true);
  const Image frame = noisy(shape, 0, 4000);
  const Image dark = noisy(shape, 0, 50, 1);
  const Image weights = thresholded(corrected(frame, dark, filled(shape, 1)), 900);
  Numbers wanted;
  for (const Box& box : boxes) wanted.push_back(spot_in(weights, box).flux);
  const Settings settings{{"windows", table_of(boxes)}, {"dark", dark.value()}, {"threshold", 900}};
  for (const Settings& placed : {settings, in_lanes(settings)}) {
    const StageHarness harness = start(row("uint16", shape, {{"flux", placed}}), "float32");
    EXPECT_TRUE(same(harness.answer(frame.pixels), wanted));
  }
}

TEST_P(Fluxes, only_pixels_in_a_window_flag_the_frame) {
  const StageHarness harness =
      start(row("float32", Shape{1, 4}, {{"flux", {{"windows", "1,0,2,1"}, {"saturation", 9}}}}),
            "float32");
  const auto expect = [&](const Numbers& frame, double flux, u32 flags) {
    harness.push(frame);
    const Reply reply = harness.take();
    EXPECT_TRUE(same(reply.values, {flux}));
    EXPECT_EQ(reply.flags, flags);
  };
  expect({nan, 1, -3, 9}, -2, 0);
  expect({0, 1, 9, 0}, 10, RecordFlag::saturated);
  expect({0, nan, 2, 0}, 2, RecordFlag::has_nan);
}

HEADRACE_ON_EVERY_BACKEND(Fluxes);

}  // namespace
}  // namespace headrace::test
