// Tests the `cfd` stage, a constant-fraction discriminator.
#include <algorithm>
#include <cmath>

#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

// Each crossing comes as its range, index and time.
class CfdStage : public StageTest {
 protected:
  static StageHarness start_cfd(u32 size, Settings settings = {}) {
    settings.insert({{"threshold", 5}, {"delay", 2}});
    return start(row("float32", size, {{"cfd", settings}}), "crossing");
  }
};

// Rises in a straight line from `start` for 8 samples, stays for 12, and falls for 8.
void add_trapezoid(Numbers& record, double start, double height) {
  for (u32 i = 0; i < record.size(); ++i) {
    record[i] += height * std::clamp(std::min(i - start, start + 28 - i) / 8, 0.0, 1.0);
  }
}

// Goes through the zero crossings and looks back for each one's rise; the stage goes the other way.
Numbers crossings_in(const Numbers& signal, double threshold, double fraction, u32 delay) {
  const auto shaped = [&](u32 i) { return signal[i - delay] - fraction * signal[i]; };
  const auto rises = [&](u32 i) { return signal[i - 1] < threshold && signal[i] >= threshold; };
  Numbers found;
  for (u32 i = delay + 1; i < signal.size(); ++i) {
    if (shaped(i - 1) >= 0 || shaped(i) < 0) continue;
    for (u32 j = i; j > 0 && (j == i || j < delay || shaped(j) < 0); --j) {
      if (!rises(j)) continue;
      const double time = (i - 1 - delay) + shaped(i - 1) / (shaped(i - 1) - shaped(i));
      found.insert(found.end(), {0, double(j), time});
      break;
    }
  }
  return found;
}

TEST_P(CfdStage, time_is_at_the_fraction_whatever_the_height_and_the_phase) {
  const StageHarness harness = start_cfd(64, {{"fraction", 0.25}, {"delay", 8}});
  for (const double height : {64, 1000, 1'000'000}) {
    for (const double start : {20.0, 20.25, 29.875}) {
      Numbers record(64);
      add_trapezoid(record, start, height);
      const double index = std::ceil(start + 8 * 5 / height);
      EXPECT_TRUE(same(harness.answer(record), {0, index, start + 2}, 1e-9)) << height;
    }
  }
}

TEST_P(CfdStage, noise_gives_the_crossings_of_the_definition_on_every_team) {
  for (const Settings& settings : on_each_team({{"threshold", 300}, {"fraction", 0.3}})) {
    const StageHarness harness = start(row("int16", 3001, {{"cfd", settings}}), "crossing");
    for (const u32 delay : {1, 4, 33, 700}) {
      const Numbers record = noise(3001, -1000, 1000, delay);
      const Numbers wanted = crossings_in(record, 300, 0.3, delay);
      EXPECT_GT(wanted.size(), 300U);
      harness.set({{"delay", delay}});
      EXPECT_TRUE(same(harness.answer(record), wanted)) << delay;
    }
  }
}

TEST_P(CfdStage, pulse_at_every_other_sample_is_not_too_many) {
  Numbers record(101);
  Numbers wanted;
  for (u32 i = 1; i < record.size(); i += 2) {
    record[i] = 10;
    wanted.insert(wanted.end(), {0, double(i), i - 1 + 1.0 / 3});
  }
  EXPECT_TRUE(same(start_cfd(101, {{"delay", 1}}).answer(record), wanted, 1e-12));
}

TEST_P(CfdStage, threshold_arms_it_when_reached_but_not_at_the_first_sample) {
  const StageHarness harness = start_cfd(8);
  EXPECT_TRUE(same(harness.answer({0, 0, 0, 5, 5, 5, 5, 5}), {0, 3, 2.5}));
  EXPECT_TRUE(same(harness.answer({0, 0, 0, 4, 4, 4, 4, 4}), {}));
  EXPECT_TRUE(same(harness.answer({5, 9, 40, 40, 40, 40, 40, 40}), {}));
}

TEST_P(CfdStage, pulse_that_rises_sooner_than_the_delay_is_timed) {
  EXPECT_TRUE(same(start_cfd(8, {{"delay", 4}}).answer({0, 0, 8, 8, 8, 8, 8, 8}), {0, 2, 1.5}));
}

TEST_P(CfdStage, pulse_that_the_end_cuts_off_has_no_time) {
  EXPECT_TRUE(same(start_cfd(8).answer({0, 0, 0, 0, 0, 0, 8, 8}), {}));
}

TEST_P(CfdStage, ranges_count_from_the_records_start_and_share_its_baseline) {
  Numbers record(200, 100);
  add_trapezoid(record, 40, -80);
  add_trapezoid(record, 150.5, -160);
  const StageHarness harness = start_cfd(200, {{"ranges", "140-199,100-100,30-79"},
                                               {"polarity", "negative"},
                                               {"baseline", "first:16"},
                                               {"delay", 6}});
  EXPECT_TRUE(same(harness.answer(record), {0, 151, 154.5, 2, 41, 44}));
  harness.set({{"ranges", "0-99"}, {"baseline", 100}, {"threshold", 25}, {"fraction", 0.75}});
  EXPECT_TRUE(same(harness.answer(record), {0, 43, 46}));
}

TEST_P(CfdStage, nan_is_flagged_and_hides_only_the_pulse_that_it_touches) {
  const StageHarness harness = start_cfd(16);
  harness.push({0, 0, 0, 8, nan, 0, 0, 0, 0, 0, 0, 8, 8, 8, 8, 8});
  harness.push({0, 0, 0, inf, inf, inf, 0, 0, 0, 0, 0, 8, 8, 8, 8, 8});
  for (const u32 flags : {RecordFlag::has_nan, RecordFlag::saturated}) {
    const Reply reply = harness.take();
    EXPECT_EQ(reply.flags, flags);
    EXPECT_TRUE(same(reply.values, {0, 11, 10.5}));
  }
}

TEST_P(CfdStage, settings_that_could_time_nothing_are_refused) {
  const auto with = [](Settings settings) {
    settings.emplace("threshold", 5);
    return refusal(row("int16", 8, {{"cfd", settings}}));
  };
  EXPECT_TRUE(says(refusal(row("int16", 8, {{"cfd"}})), "needs a `threshold`", "noise"));
  EXPECT_TRUE(says(with({{"threshold", 0}}), "`threshold` above 0", "noise"));
  EXPECT_TRUE(says(with({{"fraction", 0}}), "`fraction` above 0", "0.3"));
  EXPECT_TRUE(says(with({{"fraction", 30}}), "`fraction`", "1 or less"));
  EXPECT_TRUE(says(with({{"delay", 0}}), "`delay`", "from 1"));
  EXPECT_TRUE(says(with({{"delay", 7}}), "`delay`", "lower it"));
  EXPECT_TRUE(says(with({{"baseline", "first:9"}}), "first 9 samples", "ask for fewer"));
  EXPECT_TRUE(says(start_cfd(8).refusal({{"delay", 7}}), "`delay`", "lower it"));
}

HEADRACE_ON_EVERY_BACKEND(CfdStage);

}  // namespace
}  // namespace headrace::test
