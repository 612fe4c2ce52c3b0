// Tests `peaks` on long records, and on records where a plain walk from each maximum takes
// quadratic time. At these lengths that is hours, so the deadline on each result tells the two
// apart.
#include "search.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

const u32 longest = is_sanitized() ? 1 << 18 : 1 << 24;
const u32 teeth = is_sanitized() ? 50'000 : 1'200'000;
// Enough for a fourth level of the pyramid, except under a sanitizer.
const u32 samples = 2 * teeth + 1;

class LargePeaks : public PeaksTest {
 protected:
  static Settings on_a_multi_block_team(Settings stage = {}) {
    stage.emplace("team_size", on_gpu() ? 23 : 3);
    return stage;
  }
};

// Tooth number t lies at 2t + 1, between zeros.
template <class Height>
std::vector<std::int32_t> saw(Height height_of) {
  std::vector<std::int32_t> record(samples);
  for (u32 t = 0; t < teeth; ++t) record[2 * t + 1] = std::int32_t(height_of(t));
  return record;
}

std::vector<std::int32_t> rising_saw() {
  return saw([](u32 t) { return t + 1; });
}

// Checks that peak number n lies at `first + n * step`, and that there are `count`.
void expect_evenly_spaced(const Answer& answer, u64 first, u64 step, u64 count) {
  ASSERT_EQ(answer.peaks.size(), count);
  for (u64 n = 0; n < count; ++n) ASSERT_EQ(answer.peaks[n].index, first + n * step);
}

TEST_P(LargePeaks, bases_lie_millions_of_samples_from_their_peaks) {
  const u32 early = longest / 3;
  const u32 late = longest - 1000;
  std::vector<std::int16_t> record(longest, 10);
  record[0] = record[longest - 1] = -1000;  // outside the range
  record[7] = -20;
  record[early] = 100;
  record[longest / 2] = 4;
  record[late] = 50;
  record[longest - 3] = -10;

  const std::vector<Range> ranges{{1, longest - 2}};
  for (const Settings& stage :
       {Settings{{"ranges", ranges}}, on_a_multi_block_team({{"ranges", ranges}})}) {
    const Answer answer = search(record, stage);
    ASSERT_THAT(answer.indices(), ElementsAre(early, late));
    EXPECT_THAT(answer.column(&Peak::prominence), ElementsAre(110, 46));
    EXPECT_DOUBLE_EQ(answer.peaks[0].left, early - 55.0 / 90);
    EXPECT_DOUBLE_EQ(answer.peaks[1].right, late + 23.0 / 40);
  }
}

TEST_P(LargePeaks, rising_saw_tooth_is_measured_in_time) {
  const Answer answer = search(rising_saw());
  expect_evenly_spaced(answer, 1, 2, teeth);
  for (const Peak& peak : answer.peaks) {
    ASSERT_EQ(peak.prominence, (peak.index + 1) / 2);
    ASSERT_EQ(peak.width, 1);
  }
}

TEST_P(LargePeaks, equal_teeth_with_widths_and_areas_of_the_whole_record_are_measured_in_time) {
  std::vector<std::int32_t> record = saw([](u32) { return 1; });
  record.front() = record.back() = -9;
  const Answer answer = search(record, on_a_multi_block_team());
  expect_evenly_spaced(answer, 1, 2, teeth);
  for (const Peak& peak : answer.peaks) {
    ASSERT_EQ(peak.prominence, 10);
    ASSERT_EQ(peak.width, samples - 2);
    ASSERT_EQ(peak.area, teeth);
  }
}

TEST_P(LargePeaks, huge_plateau_is_one_peak) {
  std::vector<std::int32_t> record(samples, 7);
  record.front() = record.back() = 0;
  const Answer answer = search(record, on_a_multi_block_team({{"plateau_size", samples - 2}}));
  ASSERT_THAT(answer.indices(), ElementsAre(teeth));
  EXPECT_EQ(answer.peaks[0].width, samples - 2);
  EXPECT_EQ(answer.peaks[0].area, 7.0 * (samples - 2));
}

TEST_P(LargePeaks, huge_distance_is_applied_in_time) {
  const u32 distance = teeth / 2;
  const std::vector<Answer> answers = search_all<std::int32_t>(
      {rising_saw(), saw([](u32 t) { return teeth - t; }), saw([](u32) { return 1; })},
      on_a_multi_block_team({{"distance", distance}}));
  expect_evenly_spaced(answers[0], distance - 1, distance, 4);
  expect_evenly_spaced(answers[1], 1, distance, 4);
  expect_evenly_spaced(answers[2], 1, distance, 4);
}

TEST_P(LargePeaks, distance_beyond_the_record_leaves_the_highest_peak) {
  EXPECT_THAT(search(rising_saw(), {{"distance", 1e18}}).indices(), ElementsAre(samples - 2));
}

// Whether a tooth stays depends on every tooth after it.
TEST_P(LargePeaks, chain_of_removals_runs_the_length_of_the_record) {
  expect_evenly_spaced(search(rising_saw(), on_a_multi_block_team({{"distance", 3}})), 3, 4,
                       teeth / 2);
}

HEADRACE_ON(all_targets, LargePeaks);

}  // namespace
}  // namespace headrace::test
