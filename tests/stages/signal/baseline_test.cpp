// Tests the `baseline` stage.
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class BaselineStage : public StageTest {};

TEST_P(BaselineStage, subtracts_the_mean_of_each_records_first_samples_on_every_team) {
  for (const Settings& settings : on_each_team({})) {
    const StageHarness harness = start(row("int16", 1001, {{"baseline", settings}}), "float32");
    for (const u32 first : {1, 2, 37, 256, 1001}) {
      const Numbers record = noise(1001, -32768, 32767, first);
      double sum = 0;
      for (u32 i = 0; i < first; ++i) sum += record[i];
      Numbers wanted;
      for (const double sample : record) wanted.push_back(sample - sum / first);
      harness.set({{"baseline", "first:" + std::to_string(first)}});
      EXPECT_TRUE(same(harness.answer(record), as_float32(wanted))) << first;
    }
  }
}

TEST_P(BaselineStage, negative_pulses_come_out_positive_with_no_wrap_and_no_bit_lost) {
  const Settings settings{{"baseline", 4294967294U}, {"polarity", "negative"}};
  const StageHarness harness = start(row("uint32", 3, {{"baseline", settings}}), "float64");
  EXPECT_TRUE(same(harness.answer({4294967295, 4294967293, 0}), {-1, 1, 4294967294}));
  harness.set({{"baseline", -0.5}, {"polarity", "positive"}});
  EXPECT_TRUE(same(harness.answer({4294967295, 1, 0}), {4294967295.5, 1.5, 0.5}));
}

TEST_P(BaselineStage, mean_is_of_the_finite_samples_and_nan_without_any) {
  const StageHarness harness =
      start(row("float32", 5, {{"baseline", {{"baseline", "first:4"}}}}), "float32");
  EXPECT_TRUE(same(harness.answer({nan, 2, -inf, 4, 10}), {nan, -1, -inf, 1, 7}));
  EXPECT_TRUE(same(harness.answer({nan, inf, -inf, nan, 10}), Numbers(5, nan)));
}

TEST_P(BaselineStage, baseline_past_the_record_or_not_finite_is_refused) {
  const auto with = [](const char* baseline) {
    return refusal(row("float32", 5, {{"baseline", {{"baseline", baseline}}}}));
  };
  EXPECT_TRUE(says(with("first:6"), "more samples than a record has", "ask for fewer"));
  EXPECT_TRUE(says(with("first:0"), "not a baseline", "first:N"));
  EXPECT_TRUE(says(with("inf"), "not a baseline", "give a number"));
  const StageHarness harness = start(row("float32", 5, {{"baseline"}}), "float32");
  EXPECT_TRUE(says(harness.refusal({{"baseline", "first:6"}}), "more samples", "ask for fewer"));
  EXPECT_TRUE(same(harness.answer({1, 2, 3, 4, 5}), {1, 2, 3, 4, 5}));
}

HEADRACE_ON_EVERY_BACKEND(BaselineStage);

}  // namespace
}  // namespace headrace::test
