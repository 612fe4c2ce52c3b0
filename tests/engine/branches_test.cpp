// Tests graphs with several sources, sinks and ports, and stages with state.
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class Branches : public InEveryMode {};
HEADRACE_IN_EVERY_MODE(Branches);

TEST_P(Branches, two_chains_run_side_by_side_and_end_apart) {
  GraphHarness harness(graph({input("a", 4),
                              input("b", 500),
                              {"f", "Affine", {{"gain", 5}}},
                              {"g", "Prefix"},
                              output("x"),
                              output("y")},
                             {{"a -> f -> x"}, {"b -> g -> y"}}),
                       options());
  const Records a = records_of(50, 4);
  const Records b = records_of(80, 500);
  EXPECT_EQ(harness.pump({{"a", a}}, {"x"})["x"],
            answers_of(50, [&](u64 n) { return affine(a[n], 5, 0); }));
  EXPECT_FALSE(harness.run.wait(0ns));
  EXPECT_EQ(harness.pump({{"b", b}}, {"y"})["y"],
            answers_of(80, [&](u64 n) { return prefix(b[n]); }));
  EXPECT_TRUE(harness.run.wait(wait_limit));
  EXPECT_EQ(harness.stop().answered, 130);
}

TEST_P(Branches, each_reader_of_an_output_gets_every_record) {
  for (const u32 size : {3, 700}) {
    GraphHarness harness(graph({input("in", size),
                                {"f", "Affine", {{"offset", 9}}},
                                {"g", "Prefix"},
                                {"h", "Digest"},
                                output("raw"),
                                output("x"),
                                output("y"),
                                output("z")},
                               {{"in -> raw", {.depth = 3}},
                                {"in -> f -> x", {.depth = 3}},
                                {"f -> g -> y", {.depth = 2}},
                                {"f -> h -> z", {.depth = 1}}}),
                         options());
    const Records in = records_of(200, size);
    auto got = harness.pump({{"in", in}}, {"raw", "x", "y", "z"});
    const auto shifted = [&](u64 n) { return affine(in[n], 1, 9); };
    EXPECT_EQ(got["raw"], answers_of(200, [&](u64 n) { return in[n]; }));
    EXPECT_EQ(got["x"], answers_of(200, shifted));
    EXPECT_EQ(got["y"], answers_of(200, [&](u64 n) { return prefix(shifted(n)); }));
    EXPECT_EQ(got["z"], answers_of(200, [&](u64 n) { return digest(shifted(n)); }));
    EXPECT_EQ(got["z"].back().tag, ~u64{199});
    EXPECT_EQ(harness.stop().answered, 200);
  }
}

TEST_P(Branches, a_source_may_feed_a_sink_with_no_stage_between) {
  GraphHarness harness(graph({input("in", 2), output("out")}, {{"in -> out", {.depth = 2}}}),
                       options());
  EXPECT_EQ(harness.pump(counting(20, 2)), answers_of(20, [](u64 n) { return Words(2, n); }));
  EXPECT_EQ(harness.stop().answered, 20);
}

TEST_P(Branches, each_port_has_its_own_length) {
  const GraphHarness harness(graph({input("in", 5), {"split", "Split"}, output("x"), output("y")},
                                   {{"in -> split"}, {"split.even -> x"}, {"split.odd -> y"}}),
                             options());
  harness.push("in", {1, 2, 3, 4, 5});
  EXPECT_EQ(harness.take("x").values, (Words{1, 3, 5}));
  EXPECT_EQ(harness.take("y").values, (Words{2, 4}));
}

TEST_P(Branches, a_port_can_be_skipped_or_left_unconnected) {
  GraphHarness harness(graph({input("in", 1), {"route", "Route"}, output("x"), output("z")},
                             {{"in -> route"}, {"route.out0 -> x"}, {"route.out2 -> z"}}),
                       options());
  auto got = harness.pump({{"in", counting(30)}}, {"x", "z"});
  const auto same = [](u64 n) { return Words(1, n); };
  EXPECT_EQ(got["x"], answers_of(30, same, [](u64 n) { return n % 3 == 0; }));
  EXPECT_EQ(got["z"], answers_of(30, same, [](u64 n) { return n % 3 == 2; }));
  const Counters counters = harness.stop();
  EXPECT_EQ(counters.answered, 30);
  EXPECT_EQ(counters.filtered, 40);
}

TEST_P(Branches, state_sees_what_a_filter_leaves_and_survives_hand_overs) {
  for (const bool fuse : {true, false}) {
    GraphHarness harness(graph({input("in", 300),
                                {"keep", "Keep"},
                                {"total", "Total", {{"team_size", 3}}},
                                output("out")},
                               {{"in -> keep -> total -> out"}}),
                         options(fuse));
    u32 total = 0;
    const Answers expected = answers_of(
        300, [&](u64 n) { return Words(300, total += n + 1); }, [](u64 n) { return n % 3 != 0; });
    const auto let_leases_pass = [&](const std::string& /*source*/, u64 n) {
      if (n % 50 != 0 || options().mode == Mode::launch) return;
      const u64 wanted = harness.run.counters().leases + 2;
      harness.await([&](const Counters& now) { return now.leases >= wanted; });
    };
    EXPECT_EQ(harness.pump(counting(300, 300), let_leases_pass), expected);
    EXPECT_EQ(harness.stop().filtered, 100);
  }
}

TEST_P(Branches, a_loss_before_a_filtered_record_flags_the_next_result) {
  const GraphHarness harness(
      graph({input("in", 1), {"keep", "Keep"}, output("out")}, {{"in -> keep -> out"}}), options());
  const Answers got = harness.pump({{1}, {}, {3}, {4}, {5}});
  ASSERT_EQ(got, (Answers{{0, {1}}, {3, {4}}, {4, {5}}}));
  EXPECT_EQ(got[1].flags, RecordFlag::after_loss);
  EXPECT_EQ(got[2].flags, 0);
}

}  // namespace
}  // namespace headrace::test
