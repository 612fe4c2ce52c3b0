// Tests the built-in stages on records that are shorter than their bound, or empty.
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class VaryingLengths : public StageTest {};

TEST_P(VaryingLengths, stages_take_each_record_at_its_own_length) {
  struct Case {
    Step step;
    Numbers of_five;
    Numbers of_one;
  };
  const std::vector<Case> cases{{{"baseline", {{"baseline", "first:2"}}}, {-1, 1, 3, 5, 7}, {0}},
                                {{"fir", {{"taps", "1,1,1"}}}, {1, 4, 9, 15, 21}, {1}},
                                {{"fir", {{"taps", "1,1,1"}, {"edges", "valid"}}}, {9, 15, 21}, {}},
                                {{"decimate"}, {1, 5, 9}, {1}},
                                {{"decimate", {{"method", "mean"}}}, {2, 6, 9}, {1}}};
  for (const Case& each : cases) {
    SCOPED_TRACE(each.step.type);
    const StageHarness harness = start(row("float32", 7, {{"Counted"}, each.step}), "float32");
    EXPECT_TRUE(same(harness.answer({5, 1, 3, 5, 7, 9, 11}), each.of_five));
    EXPECT_TRUE(same(harness.answer({0, 1, 3, 5, 7, 9, 11}), {}));
    EXPECT_TRUE(same(harness.answer({1, 1, 3, 5, 7, 9, 11}), each.of_one));
  }
}

TEST_P(VaryingLengths, record_may_end_between_two_channels) {
  Pipeline pipeline;
  const Node source = pipeline.add("in", "input", {{"dtype", "float32"}, {"shape", 5}});
  const Node counted = pipeline.add("counted", "Counted");
  const Node split = pipeline.add("split", "split");
  pipeline.connect(source.out, counted.in);
  pipeline.connect(counted.out, split.in);
  pipeline.connect(split.port("out0"), pipeline.add("even", "output").in);
  pipeline.connect(split.port("out1"), pipeline.add("odd", "output").in);
  const StageHarness harness = start(pipeline, "float32");
  harness.push({3, 1, 2, 3, 4});
  EXPECT_TRUE(same(harness.take("even").values, {1, 3}));
  EXPECT_TRUE(same(harness.take("odd").values, {2}));
}

TEST_P(VaryingLengths, stages_that_need_one_length_refuse_them) {
  for (const Step& step : {Step{"average"}, Step{"cfd", {{"threshold", 1}}}}) {
    EXPECT_TRUE(says(refusal(row("float32", 7, {{"Counted"}, step})), "needs", "up to 6 float32"));
  }
}

HEADRACE_ON_EVERY_BACKEND(VaryingLengths);

}  // namespace
}  // namespace headrace::test
