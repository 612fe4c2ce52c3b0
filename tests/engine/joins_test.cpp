// Tests that a stage with two inputs gets matching records, also when some are lost or filtered.
#include <algorithm>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class Joins : public InEveryMode {
 protected:
  static Pipeline of_two_sources(const Settings& b = {}) {
    return graph({input("a", 2), input("b", 2, b), {"mix", "Mix"}, output("out")},
                 {{"a -> mix.left -> out", {.depth = 3}}, {"b -> mix.right", {.depth = 2}}});
  }
};
HEADRACE_IN_EVERY_MODE(Joins);

TEST_P(Joins, branches_of_one_stream_meet_record_for_record) {
  for (const u32 size : {6, 2000}) {
    const GraphHarness harness(graph({input("in", size),
                                      {"f", "Prefix", {{"replicas", 3}}},
                                      {"g", "Affine", {{"gain", 7}}},
                                      {"mix", "Mix", {{"replicas", 2}}},
                                      output("out")},
                                     {{"in -> f -> mix.left -> out", {.depth = 4}},
                                      {"in -> g -> mix.right", {.depth = 2}}}),
                               options());
    const Records in = records_of(200, size);
    EXPECT_EQ(harness.pump(in),
              answers_of(200, [&](u64 n) { return mix(prefix(in[n]), affine(in[n], 7, 0)); }));
  }
}

TEST_P(Joins, one_output_may_feed_both_inputs) {
  const GraphHarness harness(
      graph({input("in", 1), {"mix", "Mix"}, output("out")},
            {{"in -> mix.left -> out", {.depth = 1}}, {"in -> mix.right", {.depth = 1}}}),
      options());
  EXPECT_EQ(harness.pump(counting(50)), answers_of(50, [](u64 n) { return Words(1, 4 * n); }));
}

TEST_P(Joins, a_record_waits_for_its_partner) {
  const GraphHarness harness(of_two_sources(), options());
  harness.push("a", {1, 2}, {.tag = 8});
  EXPECT_EQ(harness.run.reader<u32>("out").take(5ms).status, Status::empty);
  harness.push("b", {10, 20}, {.tag = 9});
  const Answer answer = harness.take("out");
  EXPECT_EQ(answer, (Answer{0, {31, 62}}));
  EXPECT_EQ(answer.tag, 8);
}

TEST_P(Joins, a_record_whose_partner_was_lost_is_dropped_and_counted) {
  GraphHarness harness(of_two_sources(), options());
  Records a = records_of(100, 2, 1);
  Records b = records_of(100, 2, 2);
  for (const u32 n : {0, 17, 18, 50}) a[n].clear();
  for (const u32 n : {18, 30, 99}) b[n].clear();
  const Answers got = harness.pump({{"a", a}, {"b", b}}, {"out"})["out"];
  ASSERT_EQ(got, answers_of(
                     100, [&](u64 n) { return mix(a[n], b[n]); },
                     [&](u64 n) { return !a[n].empty() && !b[n].empty(); }));
  EXPECT_EQ(std::ranges::count(got, RecordFlag::after_loss, &Answer::flags), 4);
  const Counters counters = harness.stop();
  EXPECT_EQ(counters.answered, 2 * got.size());
  EXPECT_EQ(counters.lost, 7);
  EXPECT_EQ(connection(counters, "a -> mix.left").dropped, 2);
  EXPECT_EQ(connection(counters, "b -> mix.right").dropped, 3);
}

TEST_P(Joins, streams_that_start_and_end_apart_meet_where_they_overlap) {
  GraphHarness harness(of_two_sources({{"first_sequence", 10}}), options());
  const Records a = records_of(30, 2, 1);
  const Records b = records_of(45, 2, 2);
  EXPECT_EQ(
      harness.pump({{"a", a}, {"b", b}}, {"out"})["out"],
      answers_of(30, [&](u64 n) { return mix(a[n], b[n - 10]); }, [](u64 n) { return n >= 10; }));
  const Counters counters = harness.stop();
  EXPECT_EQ(counters.answered, 40);
  EXPECT_EQ(counters.dropped, 35);
}

TEST_P(Joins, a_record_that_either_branch_filters_out_has_no_result) {
  GraphHarness harness(graph({input("in", 1),
                              {"f", "Keep", {{"unless", 3}}},
                              {"g", "Keep", {{"unless", 5}}},
                              {"mix", "Mix"},
                              output("out")},
                             {{"in -> f -> mix.left -> out"}, {"in -> g -> mix.right"}}),
                       options());
  EXPECT_EQ(harness.pump(counting(150)), answers_of(
                                             150, [](u64 n) { return Words(1, 4 * n); },
                                             [](u64 n) { return n % 3 != 0 && n % 5 != 0; }));
  const Counters counters = harness.stop();
  EXPECT_EQ(counters.answered, 150);
  EXPECT_EQ(counters.filtered, 70);
}

TEST_P(Joins, a_lossy_branch_still_meets_the_right_partners) {
  for (const ConnectionOptions& lossy :
       {ConnectionOptions{.depth = 1, .policy = Policy::drop}, {.policy = Policy::latest}}) {
    GraphHarness harness(graph({input("in", 300), {"f", "Prefix"}, {"mix", "Mix"}, output("out")},
                               {{"in -> mix.left -> out", {.depth = 4}},
                                {"in -> f", lossy},
                                {"f -> mix.right", {.depth = 1}}}),
                         options());
    const Records in = records_of(1000, 300);
    const Answers got = harness.pump(in);
    ASSERT_FALSE(got.empty());
    for (const Answer& answer : got) {
      ASSERT_EQ(answer.values, mix(in[answer.sequence], prefix(in[answer.sequence])));
    }
    const Counters counters = harness.stop();
    EXPECT_EQ(counters.answered, got.size());
    EXPECT_EQ(connection(counters, "in -> f").dropped, 1000 - got.size());
    EXPECT_EQ(connection(counters, "in -> mix.left").dropped, 1000 - got.size());
  }
}

TEST_P(Joins, what_either_of_two_lossy_inputs_lacks_counts_as_dropped) {
  GraphHarness harness(graph({input("in", 1), {"mix", "Mix"}, output("out")},
                             {{"in -> mix.left", {.depth = 2, .policy = Policy::drop}},
                              {"in -> mix.right", {.depth = 5, .policy = Policy::drop}},
                              {"mix -> out", {.depth = 1}}}),
                       options());
  const Answers got = harness.pump(counting(2000), [&](const std::string& /*source*/, u64 n) {
    if (n % 7 == 0) harness.run.wait(20us);
  });
  for (const Answer& answer : got) ASSERT_EQ(answer.values, Words(1, 4 * answer.sequence));
  const Counters counters = harness.stop();
  EXPECT_EQ(counters.answered, got.size());
  EXPECT_EQ(counters.dropped, 2000 - got.size());
}

// The join holds the source up until it learns that the other windows will never come.
TEST_P(Joins, a_branch_that_drops_all_it_has_does_not_stall_the_other) {
  GraphHarness harness(
      graph({input("in", 50), {"mix", "Mix"}, output("out")},
            {{"in -> mix.left", {.depth = 2, .window = 1}},
             {"in -> mix.right", {.depth = 2, .policy = Policy::drop, .window = 1}},
             {"mix -> out", {.depth = 1}}}),
      options());
  for (u32 n = 0; n < 3; ++n) harness.push("in", Words(50, n));
  harness.await(
      [](const Counters& now) { return connection(now, "in -> mix.right").dropped > 140; });
  u64 taken = 0;
  harness.await([&](const Counters& now) {
    while (harness.run.reader<u32>("out").take(0ns)) ++taken;
    return taken + connection(now, "in -> mix.left").dropped == 150;
  });
  EXPECT_EQ(taken + connection(harness.stop(), "in -> mix.right").dropped, 150);
}

TEST_P(Joins, windows_that_a_loss_leaves_out_do_not_stall_the_other_branch) {
  GraphHarness harness(graph({input("a", 2), input("b", 2), {"mix", "Mix"}, output("out")},
                             {{"a -> mix.left", {.depth = 2, .window = 8}},
                              {"b -> mix.right", {.depth = 2, .window = 8}},
                              {"mix -> out"}}),
                       options());
  for (u32 n = 0; n < 40; ++n) {
    harness.push("a", {1, 1});
    harness.run.writer<u32>("b").count_lost();
  }
  harness.push("b", {1, 1});
  // The last of the ten meets the marker of the gap.
  harness.await([&](const Counters& now) {
    EXPECT_EQ(harness.run.reader<u32>("out").take(0ns).status, Status::empty);
    return connection(now, "a -> mix.left").dropped == 9 && now.filtered == 10;
  });
}

}  // namespace
}  // namespace headrace::test
