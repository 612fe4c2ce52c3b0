// Tests the `fir` stage.
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class FirStage : public StageTest {};

// As `scipy.signal.lfilter(taps, 1, signal)[first:]`. Small whole numbers make it exact in float32
// too.
Numbers filtered(const Numbers& signal, const Numbers& taps, std::size_t first = 0) {
  Numbers sums(signal.size() + taps.size());
  for (std::size_t i = 0; i < signal.size(); ++i) {
    for (std::size_t k = 0; k < taps.size(); ++k) sums[i + k] += signal[i] * taps[k];
  }
  return {sums.data() + first, sums.data() + signal.size()};
}

TEST_P(FirStage, impulse_gives_the_taps_and_nothing_reaches_the_next_record) {
  const StageHarness harness = start(row("float32", 6, {{"fir", {{"taps", "1,2,-3"}}}}), "float32");
  EXPECT_TRUE(same(harness.answer({0, 1, 0, 0, 0, 10}), {0, 1, 2, -3, 0, 10}));
  EXPECT_TRUE(same(harness.answer(Numbers(6)), Numbers(6)));
}

TEST_P(FirStage, any_number_of_taps_can_be_set_on_every_team) {
  for (const Settings& settings : on_each_team({{"taps", 1}})) {
    const StageHarness harness = start(row("int16", 1001, {{"fir", settings}}), "float32");
    for (const u32 count : {1, 2, 33, 1001, 1500, 7}) {
      const Numbers record = noise(1001, -1000, 1000, count);
      const Numbers taps = noise(count, -8, 8);
      harness.set({{"taps", taps}});
      EXPECT_TRUE(same(harness.answer(record), filtered(record, taps))) << count;
    }
  }
}

TEST_P(FirStage, valid_edges_give_only_outputs_that_need_no_zeros) {
  // Outputs are made in tiles of 64 or 128.
  for (const u32 outputs : {1, 127, 128, 129, 997}) {
    const Numbers record = noise(1001, -1000, 1000);
    const Numbers taps = noise(1002 - outputs, -8, 8);
    const StageHarness harness =
        start(row("int16", 1001, {{"fir", {{"taps", taps}, {"edges", "valid"}}}}), "float32");
    EXPECT_TRUE(same(harness.answer(record), filtered(record, taps, taps.size() - 1))) << outputs;
  }
}

TEST_P(FirStage, wide_integers_are_filtered_in_float64) {
  const StageHarness harness = start(row("int32", 3, {{"fir", {{"taps", "1,0.1"}}}}), "float64");
  const Numbers record{2147483647, -2147483648.0, 1};
  EXPECT_TRUE(same(harness.answer(record), filtered(record, {1, 0.1})));
}

TEST_P(FirStage, nan_and_infinity_reach_only_as_far_as_the_taps) {
  const StageHarness harness = start(row("float32", 7, {{"fir", {{"taps", "1,-1"}}}}), "float32");
  EXPECT_TRUE(same(harness.answer({1, nan, 2, 4, inf, 8, 9}), {1, nan, nan, 2, inf, -inf, 1}));
}

TEST_P(FirStage, windows_that_overlap_leave_no_seam_to_the_last_bit) {
  constexpr u32 size = 301;
  constexpr u32 records = 7;
  const Numbers signal = noise(size * records, -32768, 32767);
  const Numbers taps = as_float32({0.1, -0.27, 0.333, 0.9, 0.05});
  const Settings settings{{"taps", taps}, {"edges", "valid"}};
  const Numbers whole =
      start(row("int16", size * records, {{"fir", settings}}), "float32").answer(signal);
  EXPECT_TRUE(same(whole, filtered(signal, taps, 4), 0.02));

  for (const u32 window : {211, 705}) {
    const ConnectionOptions cut{.window = window, .overlap = 4};
    const StageHarness harness = start(row("int16", size, {{"fir", settings, cut}}), "float32");
    const u32 step = window - 4;
    u32 taken = 0;
    for (u32 sent = size; sent <= signal.size(); sent += size) {
      harness.push({signal.data() + sent - size, signal.data() + sent});
      for (; taken + window <= sent; taken += step) {
        EXPECT_TRUE(
            same(harness.take().values, {whole.data() + taken, whole.data() + taken + step}))
            << "from sample " << taken;
      }
    }
    EXPECT_GT(taken + step, whole.size());
    EXPECT_TRUE(harness.finish().empty());
  }
}

TEST_P(FirStage, valid_edges_take_new_taps_only_of_the_same_number) {
  const StageHarness harness =
      start(row("float32", 4, {{"fir", {{"taps", "1,1"}, {"edges", "valid"}}}}), "float32");
  harness.push({1, 2, 4, 8});
  harness.set({{"taps", "1,-1"}});
  EXPECT_TRUE(says(harness.refusal({{"taps", "1,1,1"}}), "size of its output", "new run"));
  EXPECT_TRUE(says(harness.refusal({{"edges", "zero"}}), "`edges` is fixed", "new run"));
  harness.push({1, 2, 4, 8});
  EXPECT_TRUE(same(harness.take().values, {3, 6, 12}));
  EXPECT_TRUE(same(harness.take().values, {1, 2, 4}));
}

TEST_P(FirStage, missing_surplus_and_unbounded_taps_are_refused) {
  const auto with = [](const Settings& settings) {
    return refusal(row("int16", 3, {{"fir", settings}}));
  };
  EXPECT_TRUE(says(with({}), "needs `taps`", "list of numbers"));
  EXPECT_TRUE(says(with({{"taps", Numbers{}}}), "needs `taps`", "list of numbers"));
  EXPECT_TRUE(says(with({{"taps", "1,1,1,1"}, {"edges", "valid"}}), "more `taps`", "`window`"));
  EXPECT_TRUE(says(with({{"taps", Numbers{1, nan}}}), "`taps`", "not a number"));
  EXPECT_TRUE(says(with({{"taps", Numbers{1, inf}}}), "`taps`", "too large"));
  EXPECT_TRUE(says(with({{"taps", Numbers{1e39}}}), "`taps`", "too large for float32"));
}

HEADRACE_ON_EVERY_BACKEND(FirStage);

}  // namespace
}  // namespace headrace::test
