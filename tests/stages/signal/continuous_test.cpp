// Tests what the stages with `continuous` share. tests/python compares each with SciPy.
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class ContinuousStages : public StageTest {
 protected:
  static std::vector<Step> continuous_steps() {
    std::vector<Step> steps{{"fir", {{"taps", "1,2,3,4,5,6,7,8,9"}}},
                            {"iir", {{"sos", "1,0,0,1,-0.5,0"}}},
                            {"trapezoid", {{"rise", 4}, {"flat", 3}, {"decay", 20}}},
                            {"decimate", {{"factor", 4}}},
                            {"decimate", {{"factor", 4}, {"method", "mean"}}}};
    for (Step& step : steps) step.settings.emplace("continuous", true);
    return steps;
  }
};

TEST_P(ContinuousStages, records_of_varying_length_give_the_results_of_one) {
  constexpr u32 longest = 7001;
  const std::vector<u32> counts{3, 0, 1, longest, 2, 2500, 0, 1};
  for (const Step& step : continuous_steps()) {
    for (const Settings& settings : on_each_team(step.settings)) {
      SCOPED_TRACE(step.type);
      const StageHarness harness =
          start(row("float32", longest + 1, {{"Counted"}, {step.type, settings}}), "float32");
      Numbers whole;
      Numbers joined;
      for (const u32 count : counts) {
        Numbers record = noise(longest + 1, -100, 100, count);
        record[0] = count;
        whole.insert(whole.end(), record.begin() + 1, record.begin() + 1 + count);
        const Numbers values = harness.answer(record);
        joined.insert(joined.end(), values.begin(), values.end());
      }
      for (const Reply& last : harness.finish()) joined.push_back(last.values.at(0));
      Step apart = step;
      apart.settings.erase("continuous");
      EXPECT_TRUE(same(
          joined, start(row("float32", whole.size(), {apart}), "float32").answer(whole), 1e-4));
    }
  }
}

TEST_P(ContinuousStages, a_lost_record_starts_the_signal_anew_and_flags_one_result) {
  const Numbers record{1, 2, 3, 4, 5};
  for (const Step& step : continuous_steps()) {
    SCOPED_TRACE(step.type);
    const StageHarness harness = start(row("float32", 5, {step}), "float32");
    const Numbers first = harness.answer(record);
    const Numbers second = harness.answer(record);
    EXPECT_NE(first, second);
    harness.lose_record();
    for (const Reply& wanted : {Reply{3, RecordFlag::after_loss, first}, Reply{4, 0, second}}) {
      harness.push(record);
      const Reply reply = harness.take();
      EXPECT_EQ(reply.flags, wanted.flags);
      EXPECT_TRUE(same(reply.values, wanted.values));
    }
  }
}

TEST_P(ContinuousStages, nan_starts_a_recursive_filter_anew) {
  for (const Step& step : continuous_steps()) {
    if (step.type != "iir" && step.type != "trapezoid") continue;
    const StageHarness harness = start(row("float32", 2, {step}), "float32");
    const Numbers first = harness.answer({1, 0});
    harness.push({0, nan});
    EXPECT_EQ(harness.take().flags, RecordFlag::has_nan);
    harness.push({1, 0});
    const Reply next = harness.take();
    EXPECT_EQ(next.flags, RecordFlag::after_loss);
    EXPECT_TRUE(same(next.values, first));
  }
}

TEST_P(ContinuousStages, flags_reach_as_far_as_the_taps_do) {
  const StageHarness harness =
      start(row("int16", 2, {{"fir", {{"taps", "1,1,1,1"}, {"continuous", true}}}}), "float32");
  harness.push({0, 32767});
  for (const u32 flags :
       {RecordFlag::saturated, RecordFlag::saturated, RecordFlag::saturated, 0U}) {
    EXPECT_EQ(harness.take().flags, flags);
    harness.push({0, 0});
  }
}

TEST_P(ContinuousStages, each_peak_of_a_dense_signal_is_counted_once_across_a_loss) {
  Numbers record(1000);
  for (u32 i = 1; i < record.size(); i += 2) record[i] = 1;
  for (const u32 distance : {1, 4}) {
    for (const Settings& settings :
         on_each_team({{"continuous", true}, {"wlen", 200}, {"distance", distance}})) {
      const Step count{"histogram", {{"bins", 1}, {"records", 100}}};
      const StageHarness harness =
          start(row("int16", 1000, {{"peaks", settings}, count}), "uint64");
      harness.push(record);
      harness.push(record);
      harness.lose_record();
      harness.push(record);
      EXPECT_EQ(harness.finish().at(0).values.at(0), distance == 1 ? 999 + 499 : 500 + 250);
    }
  }
}

HEADRACE_ON_EVERY_BACKEND(ContinuousStages);

}  // namespace
}  // namespace headrace::test
