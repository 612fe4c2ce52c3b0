// Tests which settings of `peaks` a run refuses, and its messages.
#include <string>

#include "search.hpp"

namespace headrace::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class PeakRefusals : public PeaksTest {
 protected:
  // The message, for records of 100 int16 samples unless `input` says otherwise.
  static std::string refusal(Settings stage, Settings input = {}) {
    input.emplace("dtype", "int16");
    input.emplace("shape", 100);
    try {
      const headrace::Run run(chain(input, "peaks", std::move(stage), {1}), options());
    } catch (const InputError& error) {
      return error.what();
    }
    return "the run started";
  }
};

// A message names the node, then the value at fault and the cure.
auto names(const std::string& fault, const std::string& cure) {
  return AllOf(StartsWith("stage: "), HasSubstr(fault), HasSubstr(cure));
}

TEST_P(PeakRefusals, backward_range_is_refused) {
  EXPECT_THAT(refusal({{"ranges", "0-9,50-20"}}), names("50-20", "runs backward; give 20-50"));
}

TEST_P(PeakRefusals, range_past_the_records_end_is_refused) {
  EXPECT_THAT(refusal({{"ranges", "0-99,90-100"}}), names("90-100", "its last sample is 99"));
}

TEST_P(PeakRefusals, malformed_range_is_refused) {
  for (const char* text : {"50", "-5-20", "5-6-7", "1.5-9", "a-b", "0-4294967296"}) {
    EXPECT_THAT(refusal({{"ranges", text}}), names(text, "give FIRST-LAST"));
  }
}

TEST_P(PeakRefusals, empty_or_overlong_list_of_ranges_is_refused) {
  EXPECT_THAT(refusal({{"ranges", std::vector<Range>{}}}), names("no range", "leave it out"));
  EXPECT_THAT(refusal({{"ranges", std::vector<Range>(65'537)}}), names("65537", "at most 65536"));
}

TEST_P(PeakRefusals, ranges_beyond_the_inputs_limits_are_refused) {
  EXPECT_THAT(refusal({{"ranges", "0-9,10-19"}}, {{"max_ranges", 1}}),
              names("lists 2", "`max_ranges` of in"));
  EXPECT_THAT(refusal({{"ranges", "0-9"}}, {{"max_ranges", 1}, {"max_range_length", 9}}),
              names("0-9", "raise that to 10"));
}

TEST_P(PeakRefusals, condition_that_is_malformed_or_admits_nothing_is_refused) {
  for (const char* name : {"height", "threshold", "prominence", "width", "plateau_size"}) {
    EXPECT_THAT(refusal({{name, "9:3"}}), names(name, "give the smaller number first"));
    for (const char* text : {"tall", "nan", "1:2:3", ":"}) {
      EXPECT_THAT(refusal({{name, text}}), names(name, "give MIN, MIN:MAX or :MAX"));
    }
  }
}

TEST_P(PeakRefusals, number_below_its_bound_is_refused) {
  EXPECT_THAT(refusal({{"distance", 0.5}}), names("`distance`", "give 1 or more"));
  EXPECT_THAT(refusal({{"wlen", 1}}), names("`wlen`", "give 2 or more"));
  EXPECT_THAT(refusal({{"rel_height", -0.1}}), names("`rel_height`", "give 0 or more"));
  EXPECT_THAT(refusal({{"max_peaks", 0}}), names("`max_peaks`", "from 1"));
}

TEST_P(PeakRefusals, malformed_baseline_gate_or_polarity_is_refused) {
  for (const char* text : {"first:0", "first:", "mean", "inf"}) {
    EXPECT_THAT(refusal({{"baseline", text}}), names(text, "give a number, or first:N"));
  }
  for (const char* text : {"10", "-1,5", "1,2,3"}) {
    EXPECT_THAT(refusal({{"gate", text}}), names(text, "give BEFORE,AFTER"));
  }
  EXPECT_THAT(refusal({{"polarity", "down"}}), names("down", "positive or negative"));
}

TEST_P(PeakRefusals, baseline_longer_than_the_record_is_refused) {
  EXPECT_THAT(refusal({{"baseline", "first:101"}}), names("first 101", "a record has 100"));
}

TEST_P(PeakRefusals, unknown_parameter_is_refused_with_the_known_ones) {
  EXPECT_THAT(refusal({{"prominance", 5}}), names("prominance", "prominence"));
}

TEST_P(PeakRefusals, record_that_cannot_be_searched_is_refused) {
  EXPECT_THAT(refusal({}, {{"shape", 2}}), names("at least 3 samples", "set `shape`"));
  EXPECT_THAT(refusal({}, {{"shape", "4x25"}}), names("4x25", "set `shape` to 25"));
  EXPECT_THAT(refusal({}, {{"dtype", "int64"}}), names("int64", "float64"));
  EXPECT_THAT(refusal({}, {{"shape", (1 << 28) + 1}}),
              AllOf(StartsWith("in: "), HasSubstr("at most 268435456 samples")));
}

HEADRACE_ON(all_targets, PeakRefusals);

}  // namespace
}  // namespace headrace::test
