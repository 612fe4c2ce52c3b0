#include <algorithm>
#include <future>

#include "support/graphs/flow.hpp"

namespace headrace::test {
namespace {

class Endings : public InEveryMode {
 protected:
  // A loop, a fork and a join, with a team of several units and replicas.
  static Pipeline knot(u32 depth) {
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
HEADRACE_IN_EVERY_MODE(Endings);

TEST_P(Endings, a_stop_first_answers_what_is_under_way) {
  Flow flow(knot(32), options());
  for (const Words& record : records_of(30, 300)) flow.push("in", record);
  EXPECT_EQ(flow.stop().answered, 30);
  EXPECT_EQ(flow.rest("x").size(), 30);
  EXPECT_EQ(flow.rest("y").size(), 30);
}

TEST_P(Endings, a_stream_without_a_record_ends_too) {
  Flow flow(knot(2), options());
  flow.close("in");
  EXPECT_EQ(flow.rest("x"), Answers{});
  EXPECT_EQ(flow.rest("y"), Answers{});
  EXPECT_TRUE(flow.run.wait(patience));
  EXPECT_EQ(flow.stop().records, 0);
}

TEST_P(Endings, an_abort_counts_as_lost_what_has_not_reached_every_sink) {
  for (u32 count = 0; count < 32; count += 3) {
    Flow flow(knot(32), options());
    for (const Words& record : records_of(count, 300)) flow.push("in", record);
    if (count % 2 != 0) flow.await([](const Counters& now) { return now.answered > 0; });
    const Counters counters = flow.stop(0ns);
    EXPECT_EQ(counters.records, count);
    EXPECT_EQ(counters.answered, std::min(flow.rest("x").size(), flow.rest("y").size()));
    EXPECT_EQ(counters.dropped, 0);
  }
}

TEST_P(Endings, one_unread_sink_cannot_hold_up_a_stop) {
  Flow flow(knot(2), options());
  for (const Words& record : records_of(4, 300)) flow.push("in", record);
  EXPECT_EQ(flow.take("x").sequence, 0);
  EXPECT_EQ(flow.take("x").sequence, 1);
  const Counters counters = flow.stop(5ms);
  EXPECT_EQ(counters.answered, 2);
  EXPECT_EQ(counters.lost, 2);
}

TEST_P(Endings, a_stop_drops_what_waits_for_a_silent_partner) {
  Flow flow(graph({input("a", 2), input("b", 2), {"mix", "Mix"}, output("out")},
                  {{"a -> mix.left -> out"}, {"b -> mix.right"}}),
            options());
  for (u32 n = 0; n < 5; ++n) flow.push("a", {n, n});
  flow.push("b", {0, 0});
  const Counters counters = flow.stop();
  EXPECT_EQ(counters.answered, 2);
  EXPECT_EQ(counters.dropped, 4);
}

TEST_P(Endings, each_push_that_succeeds_beside_a_stop_is_answered) {
  for (u32 round = 0; round < 10; ++round) {
    Flow flow(knot(8), options());
    auto pushed = std::async(std::launch::async, [&] {
      const Writer<u32> writer = flow.run.writer<u32>("in");
      u64 count = 0;
      while (writer.push(Words(300), {}, patience) == Status::ok) ++count;
      return count;
    });
    auto x = std::async(std::launch::async, [&] { return flow.rest("x").size(); });
    auto y = std::async(std::launch::async, [&] { return flow.rest("y").size(); });
    flow.await([&](const Counters& now) { return now.answered > round; });
    const Counters counters = flow.stop();
    EXPECT_EQ(pushed.get(), counters.answered);
    EXPECT_EQ(x.get(), counters.records);
    EXPECT_EQ(y.get(), counters.records);
  }
}

}  // namespace
}  // namespace headrace::test
