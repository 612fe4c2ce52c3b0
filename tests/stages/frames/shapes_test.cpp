// Tests the stages on large records and awkward shapes, which take other paths than small ones:
// slices, teams of many units, and sums in several rounds.
#include "reference.hpp"

namespace headrace::test {
namespace {

class Shapes : public FrameTest {
 protected:
  static constexpr Shape large{600, 520};

  // As the planner likes, and in a team of three units.
  static std::vector<Settings> in_both_teams(const Settings& settings) {
    return {settings, with(settings, {{"team_size", 3}})};
  }
};

TEST_P(Shapes, bins_of_any_shape_add_up) {
  const Image image = noisy(large, -30'000, 30'000);
  for (const Shape bin : {large, Shape{600, 1}, Shape{1, 520}, Shape{300, 13}, Shape{150, 260}}) {
    const Numbers wanted = as_float32(binned(image, bin).pixels);
    const char* dtype = bin.rows % 4 == 0 ? "int16" : "float32";
    for (const Settings& settings : in_both_teams({{"width", bin.columns}, {"height", bin.rows}})) {
      const StageHarness harness = start(row(dtype, large, {{"binning", settings}}), "float32");
      EXPECT_TRUE(same(harness.answer(image.pixels), wanted)) << bin.rows << " x " << bin.columns;
    }
  }
}

TEST_P(Shapes, a_chain_gives_the_same_in_slices_and_flags_any_of_them) {
  const Image dark = noisy(large, 0, 100, 1);
  const StageHarness harness =
      start(row("uint16", large,
                {{"correct", {{"dark", dark.value()}}},
                 {"binning", {{"width", 2}, {"height", 3}, {"lanes", 2}}, {.fuse = true}}}),
            "float32");
  for (const u32 saturated : {0U, large.size() / 3, large.size() - 1, large.size()}) {
    Image image = noisy(large, 0, 4000, saturated);
    if (saturated < large.size()) image.pixels[saturated] = 65'535;
    harness.push(image.pixels);
    const Reply reply = harness.take();
    EXPECT_TRUE(
        same(reply.values, binned(corrected(image, dark, filled(large, 1)), {3, 2}).pixels));
    EXPECT_EQ(reply.flags, saturated < large.size() ? RecordFlag::saturated : 0);
  }
}

TEST_P(Shapes, a_frame_of_any_shape_has_its_centroid) {
  for (const Shape shape :
       {large, Shape{1, 70'001}, Shape{70'001, 1}, Shape{9001, 7}, Shape{1500, 47}}) {
    const Image image = noisy(shape, 0, 4000);
    const StageHarness harness =
        start(row("uint16", shape, {{"centroid", {{"threshold", 900}}}}), "centroid");
    EXPECT_TRUE(
        same_spot(spots_of(harness.answer(image.pixels)).at(0), spot_in(thresholded(image, 900))))
        << shape.rows << " x " << shape.columns;
  }
}

TEST_P(Shapes, large_windows_are_measured_beside_small_ones) {
  const Image image = noisy(large, 1, 4000);
  for (const Boxes& boxes :
       {Boxes{{0, 0, 520, 600}},
        Boxes{{3, 5, 500, 301}, {7, 0, 2, 600}, {0, 9, 520, 2}, {1, 1, 2, 2}}}) {
    for (const Settings& settings : in_both_teams({{"windows", table_of(boxes)}})) {
      const std::vector<Spot> spots = spots_of(
          start(row("uint16", large, {{"centroid", settings}}), "centroid").answer(image.pixels));
      for (u32 i = 0; i < boxes.size(); ++i) {
        Spot wanted = spot_in(image, boxes[i]);
        wanted.window = i;
        EXPECT_TRUE(same_spot(spots.at(i), wanted));
      }
    }
  }
}

TEST_P(Shapes, long_kernels_convolve_wide_and_narrow_frames) {
  for (const auto& [shape, size] : {std::pair(Shape{9, 1001}, Shape{3, 245}),
                                    {Shape{70, 65}, Shape{31, 13}},
                                    {Shape{900, 9}, Shape{5, 15}},
                                    {Shape{900, 2}, Shape{7, 3}}}) {
    const Image image = noisy(shape, 0, 255);
    const Image kernel = noisy(size, -9, 9, 1);
    const StageHarness harness =
        start(row("uint8", shape, {{"convolve", {{"kernel", kernel.value()}}}}), "float32");
    EXPECT_TRUE(same(harness.answer(image.pixels), convolved(image, kernel).pixels))
        << shape.rows << " x " << shape.columns;
  }
}

TEST_P(Shapes, a_few_long_rows_multiply_a_record) {
  for (const Shape shape : {Shape{3, 100'000}, Shape{9, 40'001}}) {
    const Image matrix = noisy(shape, -9, 9);
    const Numbers record = noise(shape.columns, -9, 9, 1);
    Numbers wanted(shape.rows);
    for (u32 i = 0; i < shape.size(); ++i)
      wanted[i / shape.columns] += matrix.pixels[i] * record[i % shape.columns];
    const StageHarness harness =
        start(row("int8", shape.columns, {{"matvec", {{"matrix", matrix.value()}}}}), "float32");
    EXPECT_TRUE(same(harness.answer(record), wanted));
  }
}

// Bins that lie 4,096 apart ask for one slot of a block's table.
TEST_P(Shapes, many_bins_count_equal_and_scattered_values) {
  constexpr u32 bins = 20'000;
  for (const Settings& settings : in_both_teams({{"bins", bins}, {"max", bins}, {"reset", true}})) {
    const StageHarness harness =
        start(row("uint16", large.size(), {{"histogram", settings}}), "uint64");
    Numbers colliding = noise(large.size(), 0, 3);
    for (double& value : colliding) value *= 4096;
    for (const Numbers& record :
         {Numbers(large.size(), 7), colliding, noise(large.size(), 0, bins - 1)}) {
      Numbers wanted(bins + 3);
      for (const double value : record) ++wanted[u32(value)];
      EXPECT_TRUE(same(harness.answer(record), wanted));
    }
  }
}

HEADRACE_ON_EVERY_BACKEND(Shapes);

}  // namespace
}  // namespace headrace::test
