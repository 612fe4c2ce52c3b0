// Tests frame stages in a row, where each takes the part of a frame that the one before has made.
#include "reference.hpp"

namespace headrace::test {
namespace {

class FrameChains : public FrameTest {
 protected:
  // A stage that gives float32 rounds its pixels.
  static Image rounded(const Image& image) { return {image.shape, as_float32(image.pixels)}; }

  static void expect_all_stages(const Settings& placement, const ConnectionOptions& between) {
    const Image image = noisy({61, 147}, 0, 1023);
    const Shape region{51, 134};
    const Image dark = noisy(region, 0, 100, 1);
    const Image flat = uneven_flat(region);
    const Image mask = thresholded(noisy(region, 0, 9, 2), 8);
    const Image kernel = noisy({3, 5}, 0, 4, 3);
    std::vector<Step> steps{{"unpack", {{"format", "Mono10p"}, {"width", 147}, {"height", 61}}},
                            {"roi", {{"x", 7}, {"y", 5}, {"width", 134}, {"height", 51}}, between},
                            {"correct", {{"dark", dark.value()}, {"flat", flat.value()}}, between},
                            {"bad_pixels", {{"mask", mask.value()}, {"pixels", "133,50"}}, between},
                            {"threshold", {{"threshold", 100}}, between},
                            {"convolve", {{"kernel", kernel.value()}}, between},
                            {"binning", {{"width", 2}, {"height", 3}}, between}};
    for (Step& step : steps) step.settings = with(step.settings, placement);

    Image bad = mask;
    bad.at(133, 50) = 1;
    Image wanted = rounded(corrected(cut(image, 7, 5, region), dark, flat));
    wanted = binned(convolved(thresholded(rounded(repaired(wanted, bad)), 100), kernel), {3, 2});
    const Numbers bytes = packed(image, "Mono10p");
    const StageHarness harness = start(row("uint8", u32(bytes.size()), steps), "float32");
    // The pixels reach 200,000, and a kernel's sums are float32.
    EXPECT_TRUE(same(harness.answer(bytes), wanted.pixels, 0.05));
  }
};

TEST_P(FrameChains, every_stage_agrees_with_float64_in_every_placement) {
  for (const Settings& placement : in_each_placement({})) expect_all_stages(placement, {});
}

TEST_P(FrameChains, fused_lanes_each_make_the_rows_that_their_later_stages_read) {
  expect_all_stages(in_lanes({}), {.fuse = true});
}

TEST_P(FrameChains, a_camera_frame_is_measured_while_its_dark_frame_changes) {
  const Shape shape{301, 402};
  const Image flat = uneven_flat(shape);
  const StageHarness harness =
      start(row("uint8", shape.size() * 3 / 2,
                {{"unpack", {{"format", "Mono12p"}, {"width", 402}, {"height", 301}}},
                 {"correct", {{"dark", filled(shape, 0).value()}, {"flat", flat.value()}}},
                 {"threshold", {{"threshold", 3000}}},
                 {"centroid"}}),
            "centroid");
  std::vector<Spot> wanted;
  for (const u32 seed : {1, 2}) {
    const Image image = noisy(shape, 0, 4095, seed);
    const Image dark = noisy(shape, 0, 2000, seed + 2);
    harness.set({{"dark", dark.value()}}, "step1");
    harness.push(packed(image, "Mono12p"));
    wanted.push_back(spot_in(thresholded(rounded(corrected(image, dark, flat)), 3000)));
    wanted.back().flags += CentroidFlag::saturated_earlier;
  }
  for (const Spot& spot : wanted)
    EXPECT_TRUE(same_spot(spots_of(harness.take().values).at(0), spot));
}

TEST_P(FrameChains, positions_after_a_roi_count_from_its_corner) {
  const Image image = noisy({301, 402}, 0, 4095);
  const Settings region{{"x", 201}, {"y", 99}, {"width", 31}, {"height", 5}};
  const StageHarness harness =
      start(row("uint16", image.shape, {{"roi", region}, {"centroid"}}), "centroid");
  EXPECT_TRUE(same_spot(spots_of(harness.answer(image.pixels)).at(0),
                        spot_in(cut(image, 201, 99, {5, 31}))));
}

HEADRACE_ON_EVERY_BACKEND(FrameChains);

}  // namespace
}  // namespace headrace::test
