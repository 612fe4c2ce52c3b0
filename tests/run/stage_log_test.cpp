// Tests the lines that stages log, and what follows when a stage fails the run.
#include <future>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

class StageLogs : public InEveryMode {
 protected:
  static Pipeline saying() { return graph({input("in", 1), {"say", "Say"}}, {{"in -> say"}}); }

  static void expect_failure(GraphHarness& harness, const std::string& message) {
    EXPECT_TRUE(harness.run.wait(wait_limit));
    EXPECT_THAT([&] { harness.run.stop(wait_limit); }, testing::ThrowsMessage<Error>(message));
    const Counters counters = harness.run.counters();
    EXPECT_EQ(counters.records, counters.answered + counters.dropped + counters.lost);
    EXPECT_GT(counters.lost, 0);
  }

  // A writer learns of a failure at any time after it.
  static void offer(const GraphHarness& harness, const Records& records) {
    for (const Words& record : records) {
      ASSERT_THAT(harness.run.writer<u32>("in").push(record, {}, wait_limit),
                  testing::AnyOf(Status::ok, Status::failed));
    }
  }
};
HEADRACE_IN_EVERY_MODE(StageLogs);

TEST_P(StageLogs, a_line_names_its_node_and_record) {
  std::vector<std::string> lines;
  RunOptions logging = options();
  logging.log = [&](const std::string& line) { lines.push_back(line); };
  GraphHarness harness(saying(), logging);
  harness.push("in", {0});
  harness.push("in", {2}, {.tag = 77});
  EXPECT_EQ(harness.stop().answered, 2);
  EXPECT_THAT(lines, ElementsAre("say: record 1: line 0 of 2, tag 77",
                                 "say: record 1: line 1 of 2, tag 77"));
}

TEST_P(StageLogs, a_slow_log_stalls_no_stage_and_says_what_it_left_out) {
  std::vector<std::string> lines;
  std::promise<void> done;
  RunOptions logging = options();
  logging.log = [&lines, go = done.get_future().share()](const std::string& line) {
    go.wait_for(wait_limit);
    lines.push_back(line);
  };
  GraphHarness harness(saying(), logging);
  harness.pump({{"in", Records(3, {200})}}, {});
  EXPECT_TRUE(harness.run.wait(wait_limit));
  done.set_value();
  harness.stop();
  ASSERT_EQ(lines.size(), 257);
  EXPECT_EQ(lines[256], "the log was full, so lines may be missing here");
}

TEST_P(StageLogs, records_before_a_failure_are_answered_and_none_after_it) {
  for (const Settings& placement : {Settings{{"replicas", 1}}, {{"team_size", 3}}}) {
    GraphHarness harness(
        graph({input("in", 300), {"guard", "Guard", placement}, {"f", "Affine"}, output("out")},
              {{"in -> guard -> f -> out"}}),
        options());
    Records in(20, Words(300, 1));
    in[13][299] = 13;
    offer(harness, in);
    EXPECT_EQ(harness.rest("out", Status::failed), answers_of(13, [&](u64 n) { return in[n]; }));
    expect_failure(harness, "guard: record 13: met 13");
    EXPECT_EQ(harness.run.counters().answered, 13);
    EXPECT_EQ(harness.run.writer<u32>("in").push(in[0]), Status::failed);
  }
}

TEST_P(StageLogs, a_failure_in_one_lane_or_replica_reaches_every_sink) {
  GraphHarness harness(
      graph({input("in", 4),
             {"cut", "Cut", {{"ranges", "0-0,1-1,2-3"}, {"lanes", 2}, {"replicas", 2}}},
             {"guard", "Guard"},
             {"f", "Digest", {{"replicas", 3}}},
             {"both", "Append"},
             output("x"),
             output("y")},
            {{"in -> cut -> guard -> x"}, {"guard -> f -> both.right -> y"}, {"in -> both.left"}}),
      options());
  harness.push("in", {0, 0, 0, 0});
  EXPECT_EQ(harness.take("x").sequence, 0);
  EXPECT_EQ(harness.take("y").sequence, 0);
  offer(harness, {{0, 12, 0, 0}, {0, 0, 0, 0}, {0, 0, 0, 0}});
  EXPECT_EQ(harness.rest("x", Status::failed), Answers{});
  EXPECT_EQ(harness.rest("y", Status::failed), Answers{});
  expect_failure(harness, "guard: record 1: met 13");
}

TEST_P(StageLogs, a_loop_does_not_go_on_without_its_failed_feedback) {
  GraphHarness harness(
      graph({input("in", 1), {"mix", "Mix"}, {"guard", "Guard"}, output("out")},
            {{"in -> mix.left -> out"}, {"mix -> guard"}, {"guard -> mix.right", {.delay = true}}}),
      options());
  harness.push("in", {1});
  EXPECT_EQ(harness.take("out").values, Words{1});
  offer(harness, {{10}, {0}, {0}, {0}});
  EXPECT_EQ(harness.rest("out", Status::failed), (Answers{{1, {13}}}));
  EXPECT_THROW(harness.run.stop(wait_limit), Error);
}

TEST_P(StageLogs, a_failure_wakes_those_who_wait_on_other_branches) {
  GraphHarness harness(graph({input("in", 1),
                              input("other", 1),
                              {"guard", "Guard"},
                              {"f", "Affine"},
                              output("out"),
                              output("idle")},
                             {{"in -> guard -> out"}, {"other -> f -> idle"}}),
                       options());
  harness.push("in", {13});
  EXPECT_EQ(harness.rest("idle", Status::failed), Answers{});
  expect_failure(harness, "guard: record 0: met 13");
}

}  // namespace
}  // namespace headrace::test
