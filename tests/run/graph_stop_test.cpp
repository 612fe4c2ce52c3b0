// Tests stopping and aborting a graph that has a loop, a join and several sinks.
#include <algorithm>
#include <future>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class GraphStops : public InEveryMode {
 protected:
  // A loop, a fork and a join, with a team of several units and replicas.
  static Pipeline loop_and_join(u32 depth) {
    return graph({input("in", 300),
                  {"loop", "Mix", {{"team_size", 2}}},
                  {"f", "Prefix", {{"replicas", 2}}},
                  {"join", "Mix"},
                  output("x"),
                  output("y")},
                 {{"in -> loop.left -> f -> join.left -> x", {.depth = depth}},
                  {"in -> join.right", {.depth = depth}},
                  {"f -> y", {.depth = depth}},
                  {"f -> loop.right", {.depth = depth, .delay = true}}});
  }
};
HEADRACE_IN_EVERY_MODE(GraphStops);

TEST_P(GraphStops, a_stop_first_answers_what_is_under_way) {
  GraphHarness harness(loop_and_join(32), options());
  for (const Words& record : records_of(30, 300)) harness.push("in", record);
  EXPECT_EQ(harness.stop().answered, 30);
  EXPECT_EQ(harness.rest("x").size(), 30);
  EXPECT_EQ(harness.rest("y").size(), 30);
}

TEST_P(GraphStops, a_stream_without_a_record_ends_too) {
  GraphHarness harness(loop_and_join(2), options());
  harness.close("in");
  EXPECT_EQ(harness.rest("x"), Answers{});
  EXPECT_EQ(harness.rest("y"), Answers{});
  EXPECT_TRUE(harness.run.wait(wait_limit));
  EXPECT_EQ(harness.stop().records, 0);
}

TEST_P(GraphStops, an_abort_counts_as_lost_what_has_not_reached_every_sink) {
  for (u32 count = 0; count < 32; count += 3) {
    GraphHarness harness(loop_and_join(32), options());
    for (const Words& record : records_of(count, 300)) harness.push("in", record);
    if (count % 2 != 0) harness.await([](const Counters& now) { return now.answered > 0; });
    const Counters counters = harness.stop(0ns);
    EXPECT_EQ(counters.records, count);
    EXPECT_EQ(counters.answered, std::min(harness.rest("x").size(), harness.rest("y").size()));
    EXPECT_EQ(counters.dropped, 0);
  }
}

TEST_P(GraphStops, one_unread_sink_cannot_hold_up_a_stop) {
  GraphHarness harness(loop_and_join(2), options());
  for (const Words& record : records_of(4, 300)) harness.push("in", record);
  EXPECT_EQ(harness.take("x").sequence, 0);
  EXPECT_EQ(harness.take("x").sequence, 1);
  const Counters counters = harness.stop(5ms);
  EXPECT_EQ(counters.answered, 2);
  EXPECT_EQ(counters.lost, 2);
}

TEST_P(GraphStops, a_stop_drops_what_waits_for_a_silent_partner) {
  GraphHarness harness(graph({input("a", 2), input("b", 2), {"mix", "Mix"}, output("out")},
                             {{"a -> mix.left -> out"}, {"b -> mix.right"}}),
                       options());
  for (u32 n = 0; n < 5; ++n) harness.push("a", {n, n});
  harness.push("b", {0, 0});
  const Counters counters = harness.stop();
  EXPECT_EQ(counters.answered, 2);
  EXPECT_EQ(counters.dropped, 4);
}

TEST_P(GraphStops, each_push_that_succeeds_beside_a_stop_is_answered) {
  for (u32 round = 0; round < 10; ++round) {
    GraphHarness harness(loop_and_join(8), options());
    auto pushed = std::async(std::launch::async, [&] {
      const Writer<u32> writer = harness.run.writer<u32>("in");
      u64 count = 0;
      while (writer.push(Words(300), {}, wait_limit) == Status::ok) ++count;
      return count;
    });
    auto x = std::async(std::launch::async, [&] { return harness.rest("x").size(); });
    auto y = std::async(std::launch::async, [&] { return harness.rest("y").size(); });
    harness.await([&](const Counters& now) { return now.answered > round; });
    const Counters counters = harness.stop();
    EXPECT_EQ(pushed.get(), counters.answered);
    EXPECT_EQ(x.get(), counters.records);
    EXPECT_EQ(y.get(), counters.records);
  }
}

}  // namespace
}  // namespace headrace::test
