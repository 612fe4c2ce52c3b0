// Tests feedback loops and delayed connections.
#include <algorithm>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class Feedback : public InEveryMode {};
HEADRACE_IN_EVERY_MODE(Feedback);

TEST_P(Feedback, a_stage_can_read_its_own_last_result) {
  for (const auto& [size, team_size] : {std::pair(2, 1), {900, 3}}) {
    GraphHarness harness(
        graph({input("in", size), {"mix", "Mix", {{"team_size", team_size}}}, output("out")},
              {{"in -> mix.left -> out", {.depth = 1}},
               {"mix -> mix.right", {.depth = 2, .delay = true}}}),
        options());
    const Records in = records_of(300, size);
    Words last(size);
    EXPECT_EQ(harness.pump(in), answers_of(300, [&](u64 n) { return last = mix(in[n], last); }));
    EXPECT_EQ(harness.stop().answered, 300);
  }
}

TEST_P(Feedback, a_loop_may_pass_through_replicas_and_fused_stages) {
  for (const bool fuse : {true, false}) {
    const GraphHarness harness(
        graph({input("in", 400),
               {"mix", "Mix"},
               {"f", "Prefix", {{"replicas", 3}}},
               {"g", "Affine", {{"offset", 5}}},
               output("out")},
              {{"in -> mix.left -> f -> g -> out"}, {"g -> mix.right", {.delay = true}}}),
        options(fuse));
    const Records in = records_of(200, 400);
    Words last(400);
    EXPECT_EQ(harness.pump(in), answers_of(200, [&](u64 n) {
                return last = affine(prefix(mix(in[n], last)), 1, 5);
              }));
  }
}

TEST_P(Feedback, a_delay_holds_its_value_over_filtered_and_lost_records) {
  const GraphHarness harness(
      graph({input("in", 1), {"mix", "Mix"}, {"keep", "Keep", {{"unless", 2}}}, output("out")},
            {{"in -> mix.left -> out"}, {"mix -> keep"}, {"keep -> mix.right", {.delay = true}}}),
      options());
  EXPECT_EQ(harness.pump({{1}, {1}, {3}, {}, {}, {2}, {0}}),
            (Answers{{0, {1}}, {1, {4}}, {2, {6}}, {5, {5}}, {6, {15}}}));
}

TEST_P(Feedback, a_delay_outside_a_loop_brings_the_record_before) {
  const GraphHarness harness(graph({input("in", 1), {"mix", "Mix"}, output("out")},
                                   {{"in -> mix.left -> out", {.depth = 1}},
                                    {"in -> mix.right", {.depth = 2, .delay = true}}}),
                             options());
  EXPECT_EQ(harness.pump(counting(40)),
            answers_of(40, [](u64 n) { return Words(1, n == 0 ? 0 : 4 * n - 3); }));
}

TEST_P(Feedback, a_delayed_source_may_end_sooner_or_later) {
  for (const u32 count : {3, 40}) {
    GraphHarness harness(
        graph({input("a", 1), input("b", 1), {"mix", "Mix"}, output("out")},
              {{"a -> mix.left -> out"}, {"b -> mix.right", {.depth = 2, .delay = true}}}),
        options());
    EXPECT_EQ(
        harness.pump({{"a", Records(10, {0})}, {"b", counting(count)}}, {"out"})["out"],
        answers_of(10, [&](u64 n) { return Words(1, 3 * (std::clamp<u64>(n, 1, count) - 1)); }));
    EXPECT_EQ(harness.stop().lost, 0);
  }
}

// All that `b` has and `a` lacks comes round the loop before `a`'s next record does.
TEST_P(Feedback, a_join_within_a_loop_cannot_fill_it_up) {
  const GraphHarness harness(
      graph({input("a", 1), input("b", 1), {"first", "Mix"}, {"second", "Mix"}, output("out")},
            {{"a -> first.left -> second.left -> out", {.depth = 1}},
             {"b -> second.right"},
             {"second -> first.right", {.depth = 2, .delay = true}}}),
      options());
  Records a(22);
  a[0] = a[20] = a[21] = {1};
  EXPECT_EQ(harness.pump({{"a", a}, {"b", Records(22, {0})}}, {"out"})["out"],
            (Answers{{0, {1}}, {20, {4}}, {21, {13}}}));
}

}  // namespace
}  // namespace headrace::test
