// Tests the `decimate` stage.
#include <algorithm>

#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class DecimateStage : public StageTest {};

Numbers group_means(const Numbers& record, std::size_t factor) {
  Numbers means;
  for (std::size_t first = 0; first < record.size(); first += factor) {
    const std::size_t count = std::min(factor, record.size() - first);
    double sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum += record[first + i];
    means.push_back(sum / double(count));
  }
  return means;
}

TEST_P(DecimateStage, picks_the_first_of_each_group_on_every_team) {
  const Numbers record = noise(3001, -32768, 32767);
  for (const u32 factor : {1, 2, 3, 4, 7}) {
    Numbers wanted;
    for (u32 i = 0; i < record.size(); i += factor) wanted.push_back(record[i]);
    for (const Settings& settings : on_each_team({{"factor", factor}})) {
      const StageHarness harness = start(row("int16", 3001, {{"decimate", settings}}), "int16");
      EXPECT_TRUE(same(harness.answer(record), wanted)) << factor;
    }
  }
}

TEST_P(DecimateStage, means_are_rounded_once_and_the_last_group_may_be_short_on_every_team) {
  // High samples bring the sums of the longest short groups close to what float32 holds.
  const Numbers record = noise(3001, 60'000, 65'535);
  for (const u32 factor : {1, 2, 3, 4, 63, 64, 1000, 3001, 1 << 28}) {
    for (const Settings& settings : on_each_team({{"factor", factor}, {"method", "mean"}})) {
      const StageHarness harness = start(row("uint16", 3001, {{"decimate", settings}}), "float32");
      EXPECT_TRUE(same(harness.answer(record), as_float32(group_means(record, factor)))) << factor;
    }
  }
}

TEST_P(DecimateStage, mean_of_wide_integers_does_not_overflow) {
  const StageHarness harness =
      start(row("uint32", 3, {{"decimate", {{"method", "mean"}}}}), "float64");
  EXPECT_TRUE(same(harness.answer({4294967295, 4294967294, 7}), {4294967294.5, 7}));
}

TEST_P(DecimateStage, nan_and_infinity_stay_in_their_groups) {
  const StageHarness harness =
      start(row("float32", 9, {{"decimate", {{"method", "mean"}}}}), "float32");
  EXPECT_TRUE(same(harness.answer({1, nan, 0x1p127, 0x1p127, inf, 1, inf, -inf, 5}),
                   {nan, 0x1p127, inf, nan, 5}));
}

TEST_P(DecimateStage, bad_settings_and_changes_are_refused) {
  const auto with = [](const Settings& settings) {
    return row("float32", 9, {{"decimate", settings}});
  };
  EXPECT_TRUE(says(refusal(with({{"factor", 0}})), "`factor`", "from 1 to 268435456"));
  EXPECT_TRUE(says(refusal(with({{"factor", 2.5}})), "`factor`", "whole number"));
  EXPECT_TRUE(says(refusal(with({{"method", "meen"}})), "`method`", "did you mean mean?"));
  const StageHarness harness = start(with({{"method", "mean"}}), "float32");
  EXPECT_TRUE(says(harness.refusal({{"factor", 3}}), "`factor` is fixed", "new run"));
  EXPECT_TRUE(says(harness.refusal({{"method", "pick"}}), "`method` is fixed", "new run"));
}

HEADRACE_ON_EVERY_BACKEND(DecimateStage);

}  // namespace
}  // namespace headrace::test
