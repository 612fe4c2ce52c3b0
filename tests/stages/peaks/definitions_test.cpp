// Tests `peaks` on small records whose right values can be worked out on paper.
#include "search.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class PeakDefinitions : public PeaksTest {};

TEST_P(PeakDefinitions, earlier_of_equal_peaks_wins_under_distance) {
  EXPECT_THAT(search({0, 5, 0, 5, 0, 5, 0, 5, 0}, {{"distance", 3}}).indices(), ElementsAre(1, 5));
}

TEST_P(PeakDefinitions, removed_peak_removes_no_other) {
  EXPECT_THAT(search({0, 5, 0, 4, 0, 3, 0}, {{"distance", 3}}).indices(), ElementsAre(1, 5));
}

TEST_P(PeakDefinitions, distance_is_applied_before_width) {
  const std::vector<double> record{0, 9, 0, 0, 6, 7, 6, 0};
  EXPECT_THAT(search(record, {{"width", 2}}).indices(), ElementsAre(5));
  EXPECT_THAT(search(record, {{"width", 2}, {"distance", 5}}).peaks, IsEmpty());
}

TEST_P(PeakDefinitions, range_is_a_signal_of_its_own) {
  const std::vector<double> record{0, 2, 6, 10, 8, 7, 7, 7, 3, 0};
  const Answer whole = search(record);
  ASSERT_THAT(whole.indices(), ElementsAre(3));
  EXPECT_EQ(whole.peaks[0].prominence, 10);
  EXPECT_EQ(whole.peaks[0].width, 5.75);

  const Answer part = search(record, {{"ranges", "1-6"}});
  ASSERT_THAT(part.indices(), ElementsAre(3));
  EXPECT_EQ(part.peaks[0].prominence, 3);
  EXPECT_EQ(part.peaks[0].width, 1.125);
  EXPECT_EQ(part.peaks[0].left, 2.625);
  EXPECT_EQ(part.peaks[0].right, 3.75);
}

TEST_P(PeakDefinitions, ends_are_never_peaks_however_the_work_is_split) {
  for (const int team_size : {1, 3}) {
    EXPECT_THAT(search({9, 4, 1, 3, 1, 5, 8}, {{"team_size", team_size}}).indices(),
                ElementsAre(3));
  }
}

TEST_P(PeakDefinitions, flat_stretch_at_the_end_is_no_peak) {
  EXPECT_THAT(search({0, 1, 5, 5}).peaks, IsEmpty());
}

TEST_P(PeakDefinitions, flat_top_is_one_peak_at_its_middle) {
  const Answer answer = search({0, 1, 5, 5, 5, 5, 1, 0});
  ASSERT_THAT(answer.indices(), ElementsAre(3));
  EXPECT_EQ(answer.peaks[0].width, 4.25);
  EXPECT_EQ(answer.peaks[0].area, 20);
}

TEST_P(PeakDefinitions, equal_peak_does_not_end_the_search_for_a_base) {
  const Answer answer = search({0, 100, 99, 100, 0}, {{"prominence", 50}});
  EXPECT_THAT(answer.indices(), ElementsAre(1, 3));
  EXPECT_THAT(answer.column(&Peak::prominence), ElementsAre(100, 100));
}

TEST_P(PeakDefinitions, window_within_a_flat_top_gives_no_prominence_or_width) {
  const Answer answer = search({0, 3, 3, 3, 3, 3, 0}, {{"wlen", 3}});
  ASSERT_THAT(answer.indices(), ElementsAre(3));
  EXPECT_EQ(answer.peaks[0].prominence, 0);
  EXPECT_EQ(answer.peaks[0].width, 0);
}

TEST_P(PeakDefinitions, prominence_may_exceed_the_sample_type) {
  EXPECT_THAT(search<std::int16_t>({-32768, 32767, -32768}).column(&Peak::prominence),
              ElementsAre(65535));
}

TEST_P(PeakDefinitions, most_negative_sample_turns_over_exactly) {
  const Answer answer =
      search<std::int16_t>({0, -100, -32768, -100, 0}, {{"polarity", "negative"}});
  ASSERT_THAT(answer.indices(), ElementsAre(2));
  EXPECT_EQ(answer.peaks[0].height, 32768);
}

TEST_P(PeakDefinitions, integers_are_compared_beyond_float32_precision) {
  const Answer answer =
      search<std::int32_t>({0, 16777216, 16777217, 16777216, 16777216, 16777216, 0});
  EXPECT_THAT(answer.indices(), ElementsAre(2));
}

std::vector<std::int16_t> alternating(std::size_t samples) {
  std::vector<std::int16_t> record(samples);
  for (std::size_t i = 1; i < samples; i += 2) record[i] = 1;
  return record;
}

TEST_P(PeakDefinitions, every_other_sample_may_be_a_peak) {
  const Answer answer = search(alternating(60'000));
  ASSERT_EQ(answer.peaks.size(), 29'999);
  for (std::size_t i = 0; i < answer.peaks.size(); ++i) ASSERT_EQ(answer.peaks[i].index, 2 * i + 1);
  EXPECT_EQ(answer.flags, 0);
  EXPECT_EQ(answer.omitted, 0);
}

TEST_P(PeakDefinitions, peaks_beyond_the_cap_are_flagged_and_counted) {
  const Answer answer = search(alternating(60'000), {{"max_peaks", 3}});
  EXPECT_THAT(answer.indices(), ElementsAre(1, 3, 5));
  EXPECT_EQ(answer.flags, RecordFlag::truncated);
  EXPECT_EQ(answer.omitted, 29'996);
}

HEADRACE_ON(all_targets, PeakDefinitions);

}  // namespace
}  // namespace headrace::test
