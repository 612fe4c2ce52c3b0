// Tests the `average` stage.
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class AverageStage : public StageTest {
 protected:
  static StageHarness of_pairs(u32 records) {
    return start(row("float32", 2, {{"average", {{"records", records}}}}), "float32");
  }
};

TEST_P(AverageStage, each_group_has_one_result_numbered_as_its_last_record_on_every_team) {
  for (const Settings& settings : on_each_team({{"records", 3}})) {
    const StageHarness harness = start(row("int16", 1001, {{"average", settings}}), "float32");
    for (u32 group = 0; group < 4; ++group) {
      Numbers wanted(1001);
      for (u32 n = 3 * group; n < 3 * group + 3; ++n) {
        const Numbers record = noise(1001, -32768, 32767, n);
        for (u32 i = 0; i < record.size(); ++i) wanted[i] += record[i];
        harness.push(record);
      }
      for (double& sum : wanted) sum /= 3;
      const Reply reply = harness.take();
      EXPECT_EQ(reply.sequence, 3 * group + 2);
      EXPECT_TRUE(same(reply.values, as_float32(wanted)));
    }
  }
}

TEST_P(AverageStage, sums_of_wide_integers_are_exact) {
  const StageHarness harness = start(row("uint32", 2, {{"average", {{"records", 2}}}}), "float64");
  harness.push({4294967295, 0});
  EXPECT_TRUE(same(harness.answer({4294967294, 1}), {4294967294.5, 0.5}));
}

TEST_P(AverageStage, floats_are_summed_in_float64) {
  const StageHarness harness = of_pairs(3);
  harness.push({0x1p127, 0x1p30});
  harness.push({0x1p127, 3});
  EXPECT_TRUE(same(harness.answer({0x1p127, -0x1p30}), {0x1p127, 1}));
}

TEST_P(AverageStage, nan_and_infinity_do_not_outlast_their_group) {
  const StageHarness harness = of_pairs(2);
  harness.push({nan, inf});
  EXPECT_TRUE(same(harness.answer({1, 1}), {nan, inf}));
  harness.push({1, 2});
  EXPECT_TRUE(same(harness.answer({3, 4}), {2, 3}));
}

TEST_P(AverageStage, lost_record_does_not_count_and_the_last_group_is_partial) {
  const StageHarness harness = of_pairs(2);
  harness.push({1, 2});
  harness.lose_record();
  harness.push({3, 4});
  harness.push({5, 6});
  const std::vector<Reply> replies = harness.finish();
  ASSERT_EQ(replies.size(), 2U);
  EXPECT_EQ(replies[0].sequence, 2U);
  EXPECT_TRUE(same(replies[0].values, {2, 3}));
  EXPECT_EQ(replies[1].flags, RecordFlag::partial);
  EXPECT_TRUE(same(replies[1].values, {5, 6}));
}

TEST_P(AverageStage, lower_count_ends_the_group_with_the_mean_of_all_it_has) {
  const StageHarness harness = of_pairs(100);
  harness.push({1, 10});
  harness.push({2, 20});
  harness.set({{"records", 1}});
  EXPECT_TRUE(same(harness.answer({6, 60}), {3, 30}));
  EXPECT_TRUE(same(harness.answer({7, 70}), {7, 70}));
}

TEST_P(AverageStage, no_records_and_structs_are_refused) {
  EXPECT_TRUE(says(refusal(row("int16", 8, {{"average", {{"records", 0}}}})), "`records`",
                   "from 1 to 2147483648"));
  EXPECT_TRUE(
      says(refusal(row("int16", 8, {{"peaks"}, {"average"}})), "takes no", "plain numbers"));
}

HEADRACE_ON_EVERY_BACKEND(AverageStage);

}  // namespace
}  // namespace headrace::test
