// Tests the `histogram` stage.
#include <algorithm>
#include <cmath>

#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class HistogramStage : public StageTest {
 protected:
  // Records of three samples, and the bins 0 to 1 and 1 to 2.
  static StageHarness two_bins(Settings settings = {}) {
    settings.insert({{"bins", 2}, {"max", 2}});
    return start(row("float64", 3, {{"histogram", settings}}), "uint64");
  }
};

// As `numpy.linspace`.
Numbers bin_edges(u32 bins, double min, double max) {
  Numbers edges;
  for (u32 i = 0; i < bins; ++i) edges.push_back(i * ((max - min) / bins) + min);
  edges.push_back(max);
  return edges;
}

void count_into(Numbers& counts, const Numbers& edges, const Numbers& values) {
  const std::size_t bins = edges.size() - 1;
  counts.resize(bins + 3);
  for (const double value : values) {
    if (value < edges.front()) {
      ++counts[bins];
    } else if (value > edges.back()) {
      ++counts[bins + 1];
    } else {
      ++counts[std::upper_bound(edges.begin(), edges.end() - 1, value) - edges.begin() - 1];
    }
  }
}

TEST_P(HistogramStage, counts_add_up_over_records_with_none_lost_on_every_team) {
  for (const Settings& settings : on_each_team({{"bins", 7}, {"min", -900}, {"max", 800}})) {
    const StageHarness harness = start(row("int16", 20'001, {{"histogram", settings}}), "uint64");
    Numbers wanted;
    for (u32 n = 0; n < 4; ++n) {
      const Numbers record = n == 2 ? Numbers(20'001, 5) : noise(20'001, -1000, 1000, n);
      count_into(wanted, bin_edges(7, -900, 800), record);
      EXPECT_TRUE(same(harness.answer(record), wanted));
    }
  }
}

TEST_P(HistogramStage, values_at_and_beside_each_edge_fall_as_in_numpy) {
  constexpr u32 bins = 997;
  const StageHarness harness =
      start(row("float64", 3 * (bins + 1), {{"histogram", {{"bins", bins}}}}), "uint64");
  for (const auto& [min, max] :
       {std::pair(0.0, 1.0), std::pair(-0.3, 0.7), std::pair(1e9, 1e9 + 0.01),
        std::pair(-1e307, 1e307), std::pair(-3e-300, -1e-300)}) {
    const Numbers edges = bin_edges(bins, min, max);
    Numbers record;
    for (const double edge : edges) {
      record.insert(record.end(), {std::nextafter(edge, -inf), edge, std::nextafter(edge, inf)});
    }
    Numbers wanted;
    count_into(wanted, edges, record);
    harness.set({{"min", min}, {"max", max}});
    EXPECT_TRUE(same(harness.answer(record), wanted)) << min << " to " << max;
  }
}

TEST_P(HistogramStage, values_below_above_and_nan_are_counted_after_the_bins) {
  const StageHarness harness = two_bins({{"reset", true}});
  EXPECT_TRUE(same(harness.answer({0, 1, 2}), {1, 2, 0, 0, 0}));
  EXPECT_TRUE(same(harness.answer({-inf, -1e308, inf}), {0, 0, 2, 1, 0}));
  EXPECT_TRUE(same(harness.answer({nan, -nan, 1e308}), {0, 0, 0, 1, 2}));
}

TEST_P(HistogramStage, result_comes_every_so_many_records) {
  for (const bool reset : {false, true}) {
    const StageHarness harness = two_bins({{"records", 2}, {"reset", reset}});
    for (u32 n = 0; n < 5; ++n) harness.push({0, 0, 1});
    const std::vector<Reply> replies = harness.finish();
    ASSERT_EQ(replies.size(), 3U);
    EXPECT_EQ(replies[1].sequence, 3U);
    EXPECT_EQ(replies[2].flags, RecordFlag::partial);
    EXPECT_TRUE(same(replies[0].values, {4, 2, 0, 0, 0}));
    EXPECT_TRUE(same(replies[1].values, reset ? Numbers{4, 2, 0, 0, 0} : Numbers{8, 4, 0, 0, 0}));
  }
}

TEST_P(HistogramStage, new_edges_start_from_zero_and_other_changes_keep_the_counts) {
  const StageHarness harness = two_bins();
  EXPECT_TRUE(same(harness.answer({0, 1, 3}), {1, 1, 0, 1, 0}));
  harness.set({{"max", 4}});
  EXPECT_TRUE(same(harness.answer({0, 1, 3}), {2, 1, 0, 0, 0}));
  harness.set({{"records", 2}, {"reset", true}});
  EXPECT_TRUE(says(harness.refusal({{"min", 4}}), "`max` above its `min`", ""));
  EXPECT_TRUE(says(harness.refusal({{"bins", 3}}), "`bins` is fixed", "new run"));
  harness.push({0, 0, 0});
  EXPECT_TRUE(same(harness.answer({3, 3, 3}), {5, 4, 0, 0, 0}));
}

TEST_P(HistogramStage, counts_any_column_of_peaks) {
  const Settings settings{{"bins", 32}, {"max", 16}};
  const StageHarness harness =
      start(row("int16", 13, {{"peaks"}, {"histogram", settings}}), "uint64");
  const Numbers record{2, 4, 6, 4, 2, 2, 2, 2, 2, 10, 2, 2, 2};
  const auto counts_of = [](const Numbers& values) {
    Numbers counts;
    count_into(counts, bin_edges(32, 0, 16), values);
    return counts;
  };
  EXPECT_TRUE(same(harness.answer(record), counts_of({6, 10})));
  EXPECT_TRUE(same(harness.answer(Numbers(13)), counts_of({6, 10})));
  EXPECT_TRUE(same(harness.answer(record), counts_of({6, 10, 6, 10})));

  const std::vector<std::pair<const char*, Numbers>> columns{
      {"index", {2, 9}},   {"prominence", {4, 8}}, {"width", {2, 1}},  {"left", {1, 8.5}},
      {"right", {3, 9.5}}, {"area", {14, 10}},     {"height", {6, 10}}};
  for (const auto& [column, values] : columns) {
    harness.set({{"column", column}});
    EXPECT_TRUE(same(harness.answer(record), counts_of(values))) << column;
  }
}

TEST_P(HistogramStage, counts_the_times_of_crossings) {
  const Step cfd{"cfd", {{"threshold", 5}, {"delay", 2}}};
  const Step histogram{"histogram", {{"bins", 4}, {"min", 2}, {"max", 4}}};
  const StageHarness harness = start(row("int16", 9, {cfd, histogram}), "uint64");
  // Half of the height is reached at 2.5, and then at 3.
  EXPECT_TRUE(same(harness.answer({0, 0, 0, 40, 40, 40, 40, 0, 0}), {0, 1, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(same(harness.answer(Numbers(9)), {0, 1, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(same(harness.answer({0, 0, 0, 20, 40, 40, 40, 0, 0}), {0, 1, 1, 0, 0, 0, 0}));
}

TEST_P(HistogramStage, counts_can_be_converted_but_no_other_stage_takes_them) {
  const Step histogram{"histogram", {{"bins", 2}, {"max", 2}}};
  const StageHarness harness =
      start(row("float64", 3, {histogram, {"convert", {{"gain", 0.5}}}}), "float32");
  EXPECT_TRUE(same(harness.answer({0, 0, 1}), {1, 0.5, 0, 0, 0}));
  for (const char* type : {"average", "fir", "histogram"}) {
    EXPECT_TRUE(says(refusal(row("float64", 3, {histogram, {type}})), "uint64", "convert them"));
  }
}

TEST_P(HistogramStage, bins_that_cannot_be_told_apart_and_unknown_columns_are_refused) {
  const auto with = [](const Settings& settings) {
    return refusal(row("int16", 8, {{"histogram", settings}}));
  };
  EXPECT_TRUE(says(with({{"min", 5}, {"max", 5}}), "`max` above its `min`", ""));
  EXPECT_TRUE(says(with({{"min", 1e16}, {"max", 1e16 + 4}}), "cannot hold the edges", "`bins`"));
  EXPECT_TRUE(says(with({{"min", -1e308}, {"max", 1e308}}), "cannot hold the edges", "`bins`"));
  EXPECT_TRUE(says(with({{"max", inf}}), "`max`", "too large"));
  EXPECT_TRUE(says(with({{"bins", 0}}), "`bins`", "from 1 to 16777216"));
  EXPECT_TRUE(says(with({{"column", "height"}}), "`column`", "give value"));
}

HEADRACE_ON_EVERY_BACKEND(HistogramStage);

}  // namespace
}  // namespace headrace::test
