// Tests the flags of peaks and of results, and the rule for NaN.
#include <limits>

#include "search.hpp"

namespace headrace::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsNan;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double inf = std::numeric_limits<double>::infinity();

class PeakFlags : public PeaksTest {};

TEST_P(PeakFlags, sample_at_the_end_of_its_type_is_saturated) {
  EXPECT_THAT(search<std::uint8_t>({0, 254, 0, 255, 255, 0}).peak_flags(),
              ElementsAre(0, PeakFlag::saturated));
  EXPECT_THAT(
      search<std::int16_t>({0, -32767, 0, -32768, 0}, {{"polarity", "negative"}}).peak_flags(),
      ElementsAre(0, PeakFlag::saturated));
  EXPECT_THAT(search({0, 1e308, 0, inf, 0}).peak_flags(), ElementsAre(0, PeakFlag::saturated));
}

TEST_P(PeakFlags, saturation_is_a_raw_value_whatever_the_baseline) {
  const Answer positive = search<std::int16_t>({100, 4094, 100, 4095, 100, 4096, 100},
                                               {{"saturation", 4095}, {"baseline", 100}});
  EXPECT_THAT(positive.peak_flags(), ElementsAre(0, PeakFlag::saturated, PeakFlag::saturated));

  const Answer negative = search<std::int16_t>(
      {900, 1, 900, 0, 900}, {{"saturation", 0}, {"baseline", 900}, {"polarity", "negative"}});
  EXPECT_THAT(negative.peak_flags(), ElementsAre(0, PeakFlag::saturated));
}

TEST_P(PeakFlags, saturation_follows_the_sources_full_scale) {
  const std::vector<Answer> answers = search_all<std::int16_t>(
      {{0, 4094, 0, 4095, 0}, {0, 4094, 0, 0, 0}}, {}, {{"full_scale", 4095}});
  EXPECT_THAT(answers[0].peak_flags(), ElementsAre(0, PeakFlag::saturated));
  EXPECT_EQ(answers[0].flags, RecordFlag::saturated);
  EXPECT_EQ(answers[1].flags, 0);
}

TEST_P(PeakFlags, record_is_saturated_by_any_sample_at_either_end_of_the_scale) {
  for (const char* polarity : {"positive", "negative"}) {
    Records<std::int16_t> records(5, std::vector<std::int16_t>(3001));
    records[0][0] = records[1][3000] = 32767;
    records[2][1500] = -32768;
    records[4][1500] = -32767;
    const std::vector<Answer> answers =
        search_all(records, {{"team_size", 3}, {"polarity", polarity}, {"baseline", 7}});
    for (std::size_t i = 0; i < answers.size(); ++i) {
      EXPECT_EQ(answers[i].flags, i < 3 ? RecordFlag::saturated : 0) << polarity << i;
    }
  }
  EXPECT_EQ(search<std::uint8_t>({0, 1, 0}).flags, 0);
  EXPECT_EQ(search<std::uint8_t>({0, 1, 0}, {{"polarity", "negative"}}).flags,
            RecordFlag::saturated);
}

TEST_P(PeakFlags, record_of_floats_is_saturated_by_an_infinity_or_the_setting) {
  const std::vector<Answer> answers =
      search_all({{0, 0, 8.9}, {0, 0, 9}, {-inf, 0, 0}, {nan, 0, 9}}, {{"saturation", 9}});
  EXPECT_EQ(answers[0].flags, 0);
  EXPECT_EQ(answers[1].flags, RecordFlag::saturated);
  EXPECT_EQ(answers[2].flags, RecordFlag::saturated);
  EXPECT_EQ(answers[3].flags, RecordFlag::saturated | RecordFlag::has_nan);
}

TEST_P(PeakFlags, saturation_before_an_earlier_stage_reaches_the_record_and_its_peaks) {
  Pipeline pipeline;
  const Node in = pipeline.add("in", "input", {{"dtype", "int16"}, {"shape", 6}});
  const Node level = pipeline.add("level", "baseline", {{"backend", "cpu"}});
  const Node find = pipeline.add("find", "peaks");
  pipeline.connect(in.out, level.in);
  pipeline.connect(level.out, find.in);
  pipeline.connect(find.out, pipeline.add("out", "output").in);
  const headrace::Run run(pipeline, options());
  for (const i16 top : {32767, 32766}) {
    ASSERT_EQ(run.writer<i16>("in").push(std::array<i16, 6>{0, 100, top, top, 100, 0}), Status::ok);
    const Answer answer = take_answer(run.reader<Peak>("out"));
    EXPECT_EQ(answer.flags, top == 32767 ? RecordFlag::saturated : 0);
    EXPECT_THAT(answer.peak_flags(), ElementsAre(top == 32767 ? PeakFlag::saturated_earlier : 0));
  }
  EXPECT_EQ(run.counters().saturated, 1);
}

TEST_P(PeakFlags, width_is_cut_where_the_range_ends_on_a_high_flank) {
  const Answer answer = search({0, 4, 8, 10, 8, 4, 0}, {{"ranges", "0-6,0-5,0-4,2-6"}});
  EXPECT_THAT(answer.indices(), ElementsAre(3, 3, 3, 3));
  EXPECT_THAT(answer.peak_flags(), ElementsAre(0, 0, PeakFlag::width_cut, PeakFlag::width_cut));
}

TEST_P(PeakFlags, width_is_not_cut_by_a_higher_neighbour) {
  EXPECT_THAT(search({0, 10, 8, 20, 0}).peak_flags(), ElementsAre(0, 0));
}

TEST_P(PeakFlags, gate_is_cut_to_the_range) {
  const Answer answer =
      search({1, 2, 4, 64, 4, 2, 1, 1, 0}, {{"gate", "2,3"}, {"ranges", "1-6,2-8,0-5"}});
  EXPECT_THAT(answer.column(&Peak::area), ElementsAre(77, 75, 76));
  EXPECT_THAT(answer.peak_flags(), ElementsAre(0, PeakFlag::gate_cut, PeakFlag::gate_cut));
}

TEST_P(PeakFlags, widest_gate_covers_the_whole_range) {
  const Answer answer = search({1, 2, 8, 2, 1}, {{"gate", "4294967295,4294967295"}});
  EXPECT_THAT(answer.column(&Peak::area), ElementsAre(14));
  EXPECT_THAT(answer.peak_flags(), ElementsAre(PeakFlag::gate_cut));
}

TEST_P(PeakFlags, nan_and_its_neighbours_are_no_peaks) {
  const std::vector<Answer> answers = search_all(
      {{0, 1, nan, 1, 0}, {0, 5, 5, nan, 0}, {0, -nan, 5, 5, 0}, {nan, nan, nan, nan, nan}});
  for (const Answer& answer : answers) {
    EXPECT_THAT(answer.peaks, IsEmpty());
    EXPECT_EQ(answer.flags, RecordFlag::has_nan);
  }
}

TEST_P(PeakFlags, nan_ends_the_search_for_a_base_as_a_range_end_does) {
  const Answer answer = search({0, nan, 2, 6, 10, 8, 7, 7, nan, 0, 3, 0, 9, 0});
  ASSERT_THAT(answer.indices(), ElementsAre(4, 10, 12));
  EXPECT_EQ(answer.peaks[0].prominence, 3);
  EXPECT_EQ(answer.peaks[0].width, 1.125);
  EXPECT_THAT(answer.peak_flags(), Each(PeakFlag::near_nan));
}

TEST_P(PeakFlags, nan_beyond_a_higher_sample_or_the_window_flags_only_the_record) {
  const std::vector<Answer> answers =
      search_all({{nan, 9, 0, 3, 0, 0, 0, 0}, {0, 3, 0, 0, 0, nan, 0, 0}}, {{"wlen", 7}});
  for (const Answer& answer : answers) {
    EXPECT_THAT(answer.peak_flags(), ElementsAre(0));
    EXPECT_EQ(answer.flags, RecordFlag::has_nan);
  }
}

TEST_P(PeakFlags, far_nan_is_found_by_every_member_of_a_team) {
  Records<float> records(3, std::vector<float>(70'001));
  for (auto& record : records) record[35'000] = 1;
  records[0][1] = records[1][70'000] = float(nan);
  const std::vector<Answer> answers = search_all(records, {{"team_size", 3}});
  for (std::size_t i = 0; i < answers.size(); ++i) {
    EXPECT_EQ(answers[i].flags, i < 2 ? RecordFlag::has_nan : 0);
    EXPECT_THAT(answers[i].peak_flags(), ElementsAre(i < 2 ? PeakFlag::near_nan : 0));
  }
}

TEST_P(PeakFlags, record_has_nan_only_if_one_of_its_ranges_does) {
  const std::vector<Answer> answers =
      search_all({{0, 1, 0, nan, 0, 1, 0, 0}, {0, 1, 0, 0, 0, 1, 0, nan}},
                 {{"ranges", "0-2,4-7"}, {"lanes", 2}});
  EXPECT_EQ(answers[0].flags, 0);
  EXPECT_THAT(answers[0].peak_flags(), ElementsAre(0, 0));
  EXPECT_EQ(answers[1].flags, RecordFlag::has_nan);
  EXPECT_THAT(answers[1].peak_flags(), ElementsAre(0, PeakFlag::near_nan));
}

TEST_P(PeakFlags, nan_in_the_gate_makes_the_area_nan) {
  const Answer answer = search({nan, 9, 0, 3, 0, 0, 0}, {{"gate", "3,3"}});
  EXPECT_THAT(answer.column(&Peak::area), ElementsAre(IsNan()));
  EXPECT_THAT(answer.peak_flags(), ElementsAre(PeakFlag::near_nan));
}

TEST_P(PeakFlags, baseline_is_the_mean_of_the_finite_samples_at_the_records_start) {
  const std::vector<Answer> answers = search_all({{1, 2, 3, 6, 100, 0, 10, 0},
                                                  {1, nan, 3, inf, 100, 0, 10, 0},
                                                  {0.1, 0.2, 0.3, 0.7, 100, 0, 10, 0}},
                                                 {{"baseline", "first:4"}, {"ranges", "5-7"}});
  EXPECT_THAT(answers[0].column(&Peak::height), ElementsAre(7));
  EXPECT_THAT(answers[1].column(&Peak::height), ElementsAre(8));
  EXPECT_THAT(answers[2].column(&Peak::height), ElementsAre(testing::DoubleEq(9.675)));
}

TEST_P(PeakFlags, baseline_with_no_finite_sample_gives_a_flag_and_no_peaks) {
  const Answer answer = search({nan, inf, 0, 10, 0}, {{"baseline", "first:2"}, {"ranges", "2-4"}});
  EXPECT_THAT(answer.peaks, IsEmpty());
  EXPECT_EQ(answer.flags, RecordFlag::has_nan);
}

TEST_P(PeakFlags, cap_applies_to_each_range_and_counts_only_admitted_peaks) {
  const Answer answer =
      search({0, 5, 0, 1, 0, 6, 0, 7, 0, 8, 0},
             {{"ranges", "0-10,0-6,4-10"}, {"max_peaks", 2}, {"prominence", 2}, {"team_size", 3}});
  constexpr u32 cut = PeakFlag::truncated;
  EXPECT_THAT(answer.indices(), ElementsAre(1, 5, 1, 5, 5, 7));
  EXPECT_THAT(answer.peak_flags(), ElementsAre(cut, cut, 0, 0, cut, cut));
  EXPECT_EQ(answer.flags, RecordFlag::truncated);
  EXPECT_EQ(answer.omitted, 3);
}

TEST_P(PeakFlags, truncation_does_not_carry_over_to_the_next_record) {
  const std::vector<Answer> answers =
      search_all({{0, 1, 0, 1, 0}, {0, 1, 0, 0, 0}}, {{"max_peaks", 1}});
  EXPECT_EQ(answers[0].omitted, 1);
  EXPECT_EQ(answers[1].omitted, 0);
  EXPECT_EQ(answers[1].flags, 0);
  EXPECT_THAT(answers[1].peak_flags(), ElementsAre(0));
}

HEADRACE_ON(all_targets, PeakFlags);

}  // namespace
}  // namespace headrace::test
