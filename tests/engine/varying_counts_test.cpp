// Tests records whose length varies, because a stage sets their count or works on ranges.
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class VaryingCounts : public InEveryMode {
 protected:
  const std::vector<Range> ranges{{900, 1999}, {3, 3}, {0, 40}, {30, 200}, {1999, 1999}};
};
HEADRACE_IN_EVERY_MODE(VaryingCounts);

TEST_P(VaryingCounts, a_varying_count_reaches_stages_and_sinks) {
  for (const u32 size : {3, 3000}) {
    GraphHarness harness(
        graph({input("in", size),
               {"select", "Select"},
               {"f", "Prefix"},
               {"g", "Digest"},
               output("x"),
               output("y"),
               output("z")},
              {{"in -> select -> x", {.depth = 2}}, {"select -> f -> y"}, {"select -> g -> z"}}),
        options());
    const Records in = records_of(100, size);
    auto got = harness.pump({{"in", in}}, {"x", "y", "z"});
    const auto even = [&](u64 n) { return multiples(in[n], 2); };
    EXPECT_EQ(got["x"], answers_of(100, even));
    EXPECT_EQ(got["y"], answers_of(100, [&](u64 n) { return prefix(even(n)); }));
    EXPECT_EQ(got["z"], answers_of(100, [&](u64 n) { return digest(even(n)); }));
    EXPECT_EQ(harness.stop().answered, 100);
  }
}

TEST_P(VaryingCounts, what_a_cap_leaves_out_is_counted_at_the_sink) {
  for (const bool fuse : {true, false}) {
    GraphHarness harness(
        graph({input("in", 5), {"select", "Select", {{"most", 2}}}, {"f", "Prefix"}, output("out")},
              {{"in -> select -> f -> out"}}),
        options(fuse));
    const Answers got = harness.pump({{2, 4, 6, 8, 10}, {1, 1, 1, 1, 1}});
    ASSERT_EQ(got, (Answers{{0, {2, 6}}, {1, {}}}));
    EXPECT_EQ(got[0].omitted, 3);
    EXPECT_EQ(got[0].flags, RecordFlag::truncated);
    EXPECT_EQ(got[1].flags, 0);
    EXPECT_EQ(harness.stop().omitted, 3);
  }
}

TEST_P(VaryingCounts, pieces_are_joined_in_the_order_of_their_ranges) {
  for (const Settings& placement : {Settings{{"lanes", 1}},
                                    {{"lanes", 3}, {"replicas", 2}},
                                    {{"lanes", 7}},
                                    {{"lanes", 2}, {"team_size", 3}}}) {
    Settings settings = placement;
    settings.insert({{"ranges", ranges}, {"unless", 4}});
    const GraphHarness harness(
        graph({input("in", 2000),
               {"cut", "Cut", settings},
               {"f", "Prefix", {{"team_size", 2}}},
               output("x"),
               output("y")},
              {{"in -> cut -> x", {.depth = 2}}, {"cut -> f -> y", {.depth = 2}}}),
        options());
    const Records in = records_of(60, 2000);
    auto got = harness.pump({{"in", in}}, {"x", "y"});
    EXPECT_EQ(got["x"], answers_of(60, [&](u64 n) { return cut(in[n], ranges, 4); }));
    EXPECT_EQ(got["y"], answers_of(60, [&](u64 n) { return prefix(cut(in[n], ranges, 4)); }));
  }
}

TEST_P(VaryingCounts, maps_on_either_side_of_ranges_give_the_same_fused_or_not) {
  for (const bool fuse : {true, false}) {
    const GraphHarness harness(graph({input("in", 2000),
                                      {"before", "Lookup", {{"table", Words{5, 0, 7}}}},
                                      {"cut", "Cut", {{"ranges", ranges}, {"lanes", 2}}},
                                      {"after", "Affine", {{"gain", 3}}},
                                      {"g", "Digest"},
                                      output("out")},
                                     {{"in -> before -> cut -> after -> g -> out"}}),
                               options(fuse));
    const Records in = records_of(40, 2000);
    EXPECT_EQ(harness.pump(in), answers_of(40, [&](u64 n) {
                Words record = in[n];
                for (u32 i = 0; i < record.size(); ++i) record[i] += Words{5, 0, 7}[i % 3];
                return digest(affine(cut(record, ranges), 3, 0));
              }));
  }
}

TEST_P(VaryingCounts, a_filtered_record_passes_lanes_and_a_join_of_pieces) {
  const std::vector<Range> others{{5, 9}, {1, 2}};
  GraphHarness harness(graph({input("in", 2000),
                              {"keep", "Keep"},
                              {"f", "Cut", {{"ranges", ranges}, {"lanes", 3}}},
                              {"g", "Cut", {{"ranges", others}, {"lanes", 2}}},
                              {"both", "Append"},
                              output("out")},
                             {{"in -> keep -> f -> both.left -> out"}, {"in -> g -> both.right"}}),
                       options());
  const Records in = records_of(60, 2000);
  const auto both = [&](u64 n) {
    Words values = cut(in[n], ranges);
    for (const u32 value : cut(in[n], others)) values.push_back(value);
    return values;
  };
  EXPECT_EQ(harness.pump(in), answers_of(60, both, [&](u64 n) { return in[n][0] % 3 != 0; }));
  EXPECT_EQ(harness.stop().answered, 60);
}

TEST_P(VaryingCounts, a_record_whose_ranges_are_all_filtered_out_is_empty) {
  const GraphHarness harness(graph({input("in", 4),
                                    {"cut", "Cut", {{"ranges", "0-1,2-3"}, {"unless", 1}}},
                                    {"g", "Digest"},
                                    output("x"),
                                    output("y")},
                                   {{"in -> cut -> x"}, {"cut -> g -> y"}}),
                             options());
  harness.push("in", {1, 2, 3, 4});
  EXPECT_EQ(harness.take("x"), (Answer{0, {}}));
  EXPECT_EQ(harness.take("y"), (Answer{0, {0, 0}}));
}

TEST_P(VaryingCounts, the_ranges_that_a_record_brings_are_for_one_reader_alone) {
  const GraphHarness harness(
      graph({input("in", 2000, {{"max_ranges", 5}}),
             {"cut", "Cut", {{"lanes", 2}}},
             {"f", "Prefix"},
             {"g", "Digest"},
             output("x"),
             output("y")},
            {{"in -> cut -> f -> x", {.depth = 2}}, {"in -> g -> y", {.depth = 2}}}),
      options());
  for (u32 n = 0; n < 20; ++n) {
    const Words record = record_of(n, 2000);
    const std::vector<Range> sent(ranges.begin() + n % 5, ranges.end());
    harness.push("in", record, {.ranges = sent});
    ASSERT_EQ(harness.take("x").values, prefix(cut(record, sent)));
    ASSERT_EQ(harness.take("y").values, digest(record));
  }
}

}  // namespace
}  // namespace headrace::test
