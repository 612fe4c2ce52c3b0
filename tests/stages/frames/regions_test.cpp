// Tests the stages that need a pixel's position: `roi`, `binning`, `bad_pixels` and `convolve`.
#include "reference.hpp"

namespace headrace::test {
namespace {

class Regions : public FrameTest {
 protected:
  static constexpr Shape shape{45, 203};

  static StageHarness start_in_lanes(const std::string& dtype, const std::string& type,
                                     const Settings& settings,
                                     const std::string& result = "float32") {
    return start(row(dtype, shape, {{type, in_lanes(settings)}}), result);
  }
};

TEST_P(Regions, a_roi_keeps_the_type_and_reaches_the_edges_by_default) {
  const Image image = noisy(shape, -128, 127);
  const auto region = [&](const Settings& settings) {
    return start_in_lanes("int8", "roi", settings, "int8").answer(image.pixels);
  };
  EXPECT_TRUE(same(region({{"x", 5}, {"y", 3}, {"width", 131}, {"height", 29}}),
                   cut(image, 5, 3, {29, 131}).pixels));
  EXPECT_TRUE(same(region({{"x", 202}, {"y", 1}}), cut(image, 202, 1, {44, 1}).pixels));
  EXPECT_TRUE(same(region({}), image.pixels));
}

TEST_P(Regions, bins_sum_past_the_type_of_their_pixels) {
  const Image image = noisy(shape, 60'000, 65'535);
  for (const Shape bin : {Shape{3, 7}, Shape{5, 1}, Shape{1, 203}}) {
    const StageHarness harness =
        start_in_lanes("uint16", "binning", {{"width", bin.columns}, {"height", bin.rows}});
    Numbers wanted = binned(image, bin).pixels;
    EXPECT_TRUE(same(harness.answer(image.pixels), wanted));
    harness.set({{"method", "mean"}});
    for (double& sum : wanted) sum /= bin.size();
    EXPECT_TRUE(same(harness.answer(image.pixels), as_float32(wanted)));
  }
}

TEST_P(Regions, a_bad_pixel_becomes_the_mean_of_its_good_neighbours) {
  const Settings settings{{"pixels", Value(Numbers{0, 0, 1, 1, 1, 1}, 2)}};
  const StageHarness harness =
      start(row("float32", Shape{3, 3}, {{"bad_pixels", settings}}), "float32");
  EXPECT_TRUE(
      same(harness.answer({99, 1, 2, 4, nan, 5, nan, 8, 10}), {2.5, 1, 2, 4, 5, 5, nan, 8, 10}));
  EXPECT_TRUE(
      says(harness.refusal({{"mask", filled({3, 3}, 255).value()}}), "every pixel", "good"));
  // Nothing is known of the first pixel.
  harness.push({99, nan, 2, inf, 0, 5, 6, 8, 9});
  const Reply reply = harness.take();
  EXPECT_TRUE(same(reply.values, {nan, nan, 2, inf, 6, 5, 6, 8, 9}));
  EXPECT_EQ(reply.flags, RecordFlag::has_nan | RecordFlag::saturated);
}

TEST_P(Regions, the_middle_of_a_cluster_comes_from_the_nearest_good_pixels) {
  const auto blot = [](Shape frame, u32 left, u32 top, Shape size) {
    Image mask = filled(frame, 0);
    for (u32 i = 0; i < size.size(); ++i)
      mask.at(left + i % size.columns, top + i / size.columns) = 1;
    return mask;
  };
  const Settings middle{{"mask", blot({5, 5}, 1, 1, {3, 3}).value()}};
  EXPECT_TRUE(same(start(row("uint16", Shape{5, 5}, {{"bad_pixels", middle}}), "float32")
                       .answer(Numbers(25, 10)),
                   Numbers(25, 10)));

  const Image image = noisy(shape, 1, 65'535);
  const StageHarness harness = start_in_lanes("uint16", "bad_pixels", {});
  for (const Image& mask : {blot(shape, 0, 11, {8, 203}), blot(shape, 199, 0, {45, 4})}) {
    harness.set({{"mask", mask.value()}});
    EXPECT_TRUE(same(harness.answer(image.pixels), as_float32(repaired(image, mask).pixels)));
  }
  // Far from the rim, a pixel takes after a good one on the nearer side.
  Image halves = filled(shape, 10);
  for (u32 i = 0; i < shape.size(); ++i) halves.pixels[i] += i % shape.columns > 100 ? 10 : 0;
  harness.set({{"mask", blot(shape, 2, 0, {45, 198}).value()}});
  EXPECT_TRUE(same(harness.answer(halves.pixels), halves.pixels));
}

TEST_P(Regions, the_mask_and_the_list_of_bad_pixels_add_up_across_lanes) {
  const Image image = noisy(shape, 0, 65'535);
  const StageHarness harness =
      start_in_lanes("uint16", "bad_pixels", {{"mask", filled(shape, 0).value()}});
  EXPECT_TRUE(same(harness.answer(image.pixels), image.pixels));
  for (const u32 seed : {1, 2}) {
    Image mask = thresholded(noisy(shape, 0, 9, seed), 6);
    Numbers list;
    for (u32 y = 0; y < shape.rows; ++y) list.insert(list.end(), {202.0 - y * seed, double(y)});
    harness.set({{"mask", mask.value()}, {"pixels", list}});
    for (u32 y = 0; y < shape.rows; ++y) mask.at(202 - y * seed, y) = 1;
    EXPECT_TRUE(same(harness.answer(image.pixels), as_float32(repaired(image, mask).pixels)));
  }
}

TEST_P(Regions, a_point_becomes_the_kernel_and_an_edge_is_repeated) {
  const Image kernel{{3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  const StageHarness harness =
      start(row("float64", Shape{3, 3}, {{"convolve", {{"kernel", kernel.value()}}}}), "float64");
  EXPECT_TRUE(same(harness.answer({0, 0, 0, 0, 1, 0, 0, 0, 0}), kernel.pixels));
  EXPECT_TRUE(same(harness.answer(Numbers(9, 0.5)), Numbers(9, 22.5)));
  // A flat list is one row, and may be wider than the frame.
  harness.set({{"kernel", "1,0,0,0,0,0,0"}});
  EXPECT_TRUE(same(harness.answer(kernel.pixels), {3, 3, 3, 6, 6, 6, 9, 9, 9}));
}

TEST_P(Regions, lanes_leave_no_seam_in_a_convolution) {
  const Image image = noisy(shape, 0, 4095);
  const StageHarness harness =
      start_in_lanes("uint16", "convolve", {{"kernel", filled({5, 3}, 0).value()}});
  for (const Shape size : {Shape{5, 3}, Shape{3, 9}, Shape{5, 1}, Shape{1, 1}}) {
    const Image kernel = noisy(size, -20, 20, 1);
    harness.set({{"kernel", kernel.value()}});
    EXPECT_TRUE(same(harness.answer(image.pixels), convolved(image, kernel).pixels));
  }
  EXPECT_TRUE(says(harness.refusal({{"kernel", filled({7, 1}, 1).value()}}), "lanes", "new run"));
}

TEST_P(Regions, a_region_or_bin_that_does_not_fit_is_refused) {
  EXPECT_TRUE(says(refusal_of("roi", {{"x", 8}}), "last column; lower `x`", "6x8 uint16"));
  EXPECT_TRUE(says(refusal_of("roi", {{"y", 2}, {"height", 5}}), "last row", "`height`"));
  EXPECT_TRUE(says(refusal_of("roi", {{"width", 0}}), "`width`", "from 1"));
  EXPECT_TRUE(says(refusal_of("roi", {{"x", -1}}), "\"-1\"", "from 0"));
  EXPECT_TRUE(says(refusal_of("binning", {{"width", 3}}), "multiple of `width`", "roi"));
  EXPECT_TRUE(says(refusal_of("binning", {{"height", 12}}), "multiple of `height`", "roi"));
  EXPECT_TRUE(says(refusal_of("binning", {{"height", 0}}), "`height`", "from 1"));
}

TEST_P(Regions, bad_lists_masks_and_kernels_are_refused) {
  EXPECT_TRUE(says(refusal_of("bad_pixels", {{"pixels", "1,2,3"}}), "two numbers", "x and y"));
  EXPECT_TRUE(says(refusal_of("bad_pixels", {{"pixels", "5,7"}}), "outside", "column and then"));
  EXPECT_TRUE(says(refusal_of("bad_pixels", {{"pixels", "1.5,2"}}), "\"1.5\"", "whole"));
  EXPECT_TRUE(says(refusal_of("bad_pixels", {{"mask", filled({8, 6}, 0).value()}}),
                   "`mask` has another shape", "each pixel"));
  EXPECT_TRUE(says(refusal_of("convolve", {}), "needs `kernel`", "rows"));
  EXPECT_TRUE(says(refusal_of("convolve", {{"kernel", "1,nan,1"}}), "`kernel`", "\"nan\""));
  EXPECT_TRUE(
      says(refusal_of("convolve", {{"kernel", filled({3, 2}, 1).value()}}), "no centre", "odd"));
  EXPECT_TRUE(
      says(refusal_of("convolve", {{"kernel", filled({65, 65}, 1).value()}}), "too large", "4096"));
}

HEADRACE_ON_EVERY_BACKEND(Regions);

}  // namespace
}  // namespace headrace::test
