// Tests `peaks` with ranges in its settings, and with ranges that records bring.
#include "search.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class PeakRanges : public PeaksTest {};

// Has a peak at 2, 6, 10, ..., each as high as its index.
std::vector<std::int32_t> comb(u32 samples) {
  std::vector<std::int32_t> record(samples);
  for (u32 i = 2; i < samples; i += 4) record[i] = std::int32_t(i);
  return record;
}

// Each holds one peak of a comb, the last first.
std::vector<Range> range_for_each_tooth(u32 count) {
  std::vector<Range> ranges;
  for (u32 i = count; i-- > 0;) ranges.push_back({4 * i + i % 2, 4 * i + 3});
  return ranges;
}

void expect_one_tooth_each(const Answer& answer, const std::vector<Range>& ranges) {
  ASSERT_EQ(answer.peaks.size(), ranges.size());
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    ASSERT_EQ(answer.peaks[i].range, i);
    ASSERT_EQ(answer.peaks[i].index, ranges[i].last - 1);
    ASSERT_EQ(answer.peaks[i].height, ranges[i].last - 1);
  }
}

TEST_P(PeakRanges, peaks_come_in_the_order_of_the_list) {
  const Answer answer = search(comb(16), {{"ranges", "9-15,0-7,5-11,0-7"}});
  EXPECT_THAT(answer.column(&Peak::range), ElementsAre(0, 0, 1, 1, 2, 2, 3, 3));
  EXPECT_THAT(answer.indices(), ElementsAre(10, 14, 2, 6, 6, 10, 2, 6));
}

TEST_P(PeakRanges, range_with_no_inner_maximum_has_no_peaks) {
  EXPECT_THAT(search(comb(16), {{"ranges", "2-2,1-2,2-6,15-15"}}).peaks, IsEmpty());
}

TEST_P(PeakRanges, distance_does_not_reach_between_ranges) {
  const Answer answer = search(comb(16), {{"ranges", "0-7,8-15"}, {"distance", 100}});
  EXPECT_THAT(answer.indices(), ElementsAre(6, 14));
}

TEST_P(PeakRanges, stage_takes_1024_ranges) {
  const std::vector<Range> ranges = range_for_each_tooth(1024);
  expect_one_tooth_each(search(comb(4096), {{"ranges", ranges}}), ranges);
}

TEST_P(PeakRanges, stage_takes_as_many_ranges_as_the_limit) {
  const std::vector<Range> ranges = range_for_each_tooth(65'536);
  expect_one_tooth_each(search(comb(4 * 65'536), {{"ranges", ranges}}), ranges);
}

TEST_P(PeakRanges, records_bring_from_1_to_1024_ranges) {
  const std::vector sent{range_for_each_tooth(1024), range_for_each_tooth(1),
                         range_for_each_tooth(4), range_for_each_tooth(1023)};
  const std::vector<Answer> answers =
      search_all(Records<std::int32_t>(sent.size(), comb(4096)), {{"ranges", "0-3"}, {"lanes", 5}},
                 {{"max_ranges", 1024}, {"max_range_length", 4}}, sent);
  for (std::size_t i = 0; i < sent.size(); ++i) expect_one_tooth_each(answers[i], sent[i]);
}

TEST_P(PeakRanges, record_that_brings_no_ranges_gets_the_stages) {
  const std::vector<Answer> answers =
      search_all(Records<std::int32_t>(3, comb(16)), {{"ranges", "4-7,0-3"}}, {{"max_ranges", 2}},
                 {{}, {{8, 15}}, {}});
  EXPECT_THAT(answers[0].indices(), ElementsAre(6, 2));
  EXPECT_THAT(answers[1].indices(), ElementsAre(10, 14));
  EXPECT_THAT(answers[2].indices(), ElementsAre(6, 2));
}

TEST_P(PeakRanges, bad_ranges_are_invalid_and_leave_the_run_as_it_was) {
  const Settings input{
      {"dtype", "int32"}, {"shape", 16}, {"max_ranges", 2}, {"max_range_length", 8}};
  const headrace::Run run(chain(input, "peaks", {}, {max_depth}), options());
  const Writer<std::int32_t> writer = run.writer<std::int32_t>("in");
  const auto push = [&](const std::vector<Range>& ranges) {
    return writer.push(comb(16), {.ranges = ranges}, wait_limit);
  };
  EXPECT_EQ(push({{7, 4}}), Status::invalid) << "backward";
  EXPECT_EQ(push({{0, 3}, {12, 16}}), Status::invalid) << "past the end";
  EXPECT_EQ(push({{0, ~u32{0}}}), Status::invalid) << "of a length that wraps to 0";
  EXPECT_EQ(push({{0, 8}}), Status::invalid) << "too long";
  EXPECT_EQ(push({{0, 3}, {4, 7}, {8, 11}}), Status::invalid) << "too many";
  EXPECT_EQ(push({}), Status::invalid) << "the whole record, which is too long";

  ASSERT_EQ(push({{8, 15}}), Status::ok);
  EXPECT_THAT(take_answer(run.reader<Peak>("out")).indices(), ElementsAre(10, 14));
  EXPECT_EQ(run.counters().records, 1);
}

TEST_P(PeakRanges, input_without_max_ranges_takes_none) {
  const headrace::Run run(chain({{"dtype", "int32"}, {"shape", 16}}, "peaks", {}, {max_depth}),
                          options());
  const std::vector<Range> ranges{{0, 3}};
  EXPECT_EQ(run.writer<std::int32_t>("in").push(comb(16), {.ranges = ranges}, wait_limit),
            Status::invalid);
}

HEADRACE_ON(all_targets, PeakRanges);

}  // namespace
}  // namespace headrace::test
