// Tests that results do not depend on where a stage runs, or on how many teams it has.
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class Placements : public InEveryMode {};
HEADRACE_IN_EVERY_MODE(Placements);

TEST_P(Placements, unlike_numbers_of_replicas_keep_the_order) {
  for (const u32 size : {4, 800}) {
    GraphHarness harness(graph({input("in", size, {{"first_sequence", 5}}),
                                {"f", "Prefix", {{"replicas", 3}}},
                                {"g", "Affine", {{"gain", 3}, {"replicas", 2}}},
                                {"h", "Select", {{"replicas", 5}}},
                                output("out")},
                               {{"in -> f -> g -> h -> out", {.depth = 5}}}),
                         options());
    const Records in = records_of(1003, size);
    Answers expected =
        answers_of(1003, [&](u64 n) { return multiples(affine(prefix(in[n]), 3, 0), 2); });
    for (Answer& answer : expected) answer.sequence += 5;
    EXPECT_EQ(harness.pump(in), expected);
    EXPECT_EQ(harness.stop().answered, 1003);
  }
}

TEST_P(Placements, warps_blocks_and_wider_teams_share_a_grid) {
  const GraphHarness harness(graph({input("in", 30'000),
                                    {"f", "Prefix", {{"team_size", 3}}},
                                    {"g", "Select", {{"team", "warp"}}},
                                    {"h", "Prefix", {{"team_size", 1}}},
                                    {"mix", "Append", {{"most", 60'000}, {"team_size", 2}}},
                                    output("out")},
                                   {{"in -> f -> g -> h -> mix.left -> out", {.depth = 2}},
                                    {"in -> mix.right", {.depth = 2}}}),
                             options());
  const Records in = records_of(12, 30'000);
  EXPECT_EQ(harness.pump(in), answers_of(12, [&](u64 n) {
              Words values = prefix(multiples(prefix(in[n]), 2));
              values.insert(values.end(), in[n].begin(), in[n].end());
              return values;
            }));
}

TEST_P(Placements, a_stage_on_the_cpu_works_between_others) {
  for (const u32 size : {2, 900}) {
    GraphHarness harness(graph({input("in", size),
                                {"f", "Affine", {{"offset", 1}, {"replicas", 2}}},
                                {"total", "Total", {{"backend", "cpu"}}},
                                {"g", "Prefix", {{"replicas", 3}}},
                                output("out")},
                               {{"in -> f -> total -> g -> out", {.depth = 3}}}),
                         options());
    u32 total = 0;
    EXPECT_EQ(harness.pump(counting(300, size)),
              answers_of(300, [&](u64 n) { return prefix(Words(size, total += n + 2)); }));
    EXPECT_EQ(harness.stop().answered, 300);
  }
}

TEST_P(Placements, a_loop_may_cross_to_the_cpu_and_back) {
  const GraphHarness harness(
      graph(
          {input("in", 500), {"mix", "Mix"}, {"f", "Prefix", {{"backend", "cpu"}}}, output("out")},
          {{"in -> mix.left -> f -> out"}, {"f -> mix.right", {.delay = true}}}),
      options());
  const Records in = records_of(200, 500);
  Words last(500);
  EXPECT_EQ(harness.pump(in),
            answers_of(200, [&](u64 n) { return last = prefix(mix(in[n], last)); }));
}

TEST_P(Placements, pieces_cross_between_processors_both_ways) {
  const std::vector<Range> ranges{{100, 499}, {1, 2}, {50, 60}};
  for (const bool cuts_on_cpu : {true, false}) {
    const GraphHarness harness(
        graph({input("in", 500),
               {"f", "Affine", {{"gain", 5}}},
               {"cut",
                "Cut",
                {{"ranges", ranges}, {"lanes", 2}, {"backend", cuts_on_cpu ? "cpu" : "auto"}}},
               {"g", "Prefix", {{"backend", cuts_on_cpu ? "auto" : "cpu"}}},
               output("out")},
              {{"in -> f -> cut -> g -> out", {.depth = 2}}}),
        options());
    const Records in = records_of(100, 500);
    EXPECT_EQ(harness.pump(in),
              answers_of(100, [&](u64 n) { return prefix(cut(affine(in[n], 5, 0), ranges)); }));
  }
}

}  // namespace
}  // namespace headrace::test
