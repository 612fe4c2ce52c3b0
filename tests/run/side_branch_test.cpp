// Tests that a branch behind `drop` or `latest` harms nothing by being slow, absent or broken.
#include <thread>

#include "support/child.hpp"
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

class SideBranches : public InEveryMode {
 protected:
  static Pipeline with_tap(const std::string& type, Policy policy = Policy::drop,
                           NodeText end = output("side")) {
    return graph(
        {input("in", 1), {"f", "Affine"}, output("out"), {"tap", type}, std::move(end)},
        {{"in -> f -> out"}, {"f -> tap", {.policy = policy}}, {"tap -> side", {.depth = 2}}});
  }

  RunOptions logged() {
    RunOptions chosen = options();
    chosen.log = [this](const std::string& line) {
      const std::scoped_lock lock(mutex_);
      log_ += line;
    };
    return chosen;
  }

  void await_log(const std::string& text) {
    for (const auto due = Clock::now() + wait_limit;; std::this_thread::sleep_for(1ms)) {
      const std::scoped_lock lock(mutex_);
      if (log_.find(text) != std::string::npos) return;
      ASSERT_LT(Clock::now(), due) << log_;
    }
  }

  // The main path answers `count` more records, one at a time.
  static void expect_answers(const GraphHarness& harness, u32 count) {
    for (u32 n = 0; n < count; ++n) {
      harness.push("in", {0});
      ASSERT_EQ(harness.take("out").values, Words{0});
    }
  }

  static void expect_own_error(GraphHarness& harness, const std::string& start) {
    harness.close("in");
    EXPECT_TRUE(harness.run.wait(wait_limit));
    EXPECT_TRUE(harness.rest("out").empty());
    EXPECT_THAT([&] { harness.run.stop(); }, ThrowsMessage<Error>(StartsWith(start)));
    const Counters counters = harness.run.counters();
    EXPECT_EQ(counters.answered, counters.records);
  }

 private:
  std::mutex mutex_;
  std::string log_;
};
HEADRACE_IN_EVERY_MODE(SideBranches);

TEST_P(SideBranches, the_main_path_goes_through_many_leases_while_a_tap_is_in_one_record) {
  const GraphHarness harness(with_tap("Dawdle", Policy::latest), options());
  // Leases are slow on a shared card, so the tap stays longer each time that it was out first.
  for (u32 stay_ms = 500; stay_ms < 20'000; stay_ms *= 2) {
    const auto due = harness.run.counters().nodes.at(4).working + 20ms;
    harness.push("in", {stay_ms});
    harness.take("out");
    harness.await([&](const Counters& counters) { return counters.nodes.at(4).working > due; });
    const u64 leases = harness.run.counters().leases;
    while (harness.run.counters().leases < leases + 10) expect_answers(harness, 1);
    const Reader<u32> side = harness.run.reader<u32>("side");
    if (side.take(0ns).status == Status::empty) {
      EXPECT_EQ(harness.take("side").values, Words{stay_ms});
      return;
    }
    while (side.take(100ms).status == Status::ok) {
    }
  }
  FAIL() << "the main path waited for the tap";
}

TEST_P(SideBranches, a_stage_that_fails_ends_its_branch_alone) {
  GraphHarness harness(with_tap("Guard"), logged());
  for (const u32 x : {1, 13}) harness.push("in", {x}), harness.take("out");
  EXPECT_EQ(harness.rest("side", Status::failed).size(), 1);
  await_log("tap: record 1: met 13. That side branch has ended");
  std::this_thread::sleep_for(2 * default_stop_timeout);
  expect_answers(harness, 100);
  expect_own_error(harness, "tap: record 1: met 13");
  EXPECT_GT(connection(harness.run.counters(), "f -> tap").dropped, 99);
}

TEST_P(SideBranches, a_sink_that_fails_ends_its_branch_alone) {
  GraphHarness harness(with_tap("Affine", Policy::drop, {"side", "csv", {{"path", "/dev/full"}}}),
                       logged());
  expect_answers(harness, 1);
  await_log("side: cannot write");
  expect_answers(harness, 100);
  expect_own_error(harness, "side: cannot write");
}

TEST_P(SideBranches, a_stage_that_never_returns_ends_its_branch_alone) {
  in_child([this] {
    RunOptions chosen = logged();
    chosen.stall_timeout = 1s;
    GraphHarness harness(with_tap("Dawdle"), chosen);
    harness.push("in", {1'000'000});
    harness.take("out");
    await_log("tap: has been in one record");
    EXPECT_EQ(harness.run.reader<u32>("side").take(wait_limit).status, Status::failed);
    expect_answers(harness, 100);
    expect_own_error(harness, "tap: stayed in one record");
  });
}

TEST_P(SideBranches, a_failure_that_leaves_no_sink_fails_the_run) {
  GraphHarness harness(graph({input("in", 1), {"guard", "Guard"}, output("out")},
                             {{"in -> guard", {.policy = Policy::latest}}, {"guard -> out"}}),
                       options());
  harness.push("in", {13});
  EXPECT_TRUE(harness.run.wait(wait_limit));
  EXPECT_EQ(harness.run.writer<u32>("in").push(Words{1}), Status::failed);
  EXPECT_THROW(harness.run.stop(), Error);
}

TEST_P(SideBranches, a_held_input_outlives_the_branch_that_fed_it) {
  GraphHarness harness(graph({input("in", 1), {"guard", "Guard"}, {"mix", "Mix"}, output("out")},
                             {{"in -> mix.left -> out"},
                              {"in -> guard", {.policy = Policy::drop}},
                              {"guard -> mix.right", {.hold = true}}}),
                       logged());
  for (const u32 x : {0, 13}) harness.push("in", {x});
  await_log("guard: record 1: met 13");
  std::this_thread::sleep_for(2 * default_stop_timeout);
  while (harness.run.reader<u32>("out").take(0ns)) {
  }
  expect_answers(harness, 20);
  expect_own_error(harness, "guard: record 1: met 13");
}

TEST_P(SideBranches, the_run_ends_although_nothing_takes_a_branchs_results) {
  GraphHarness harness(with_tap("Affine"), options());
  expect_answers(harness, 30);
  harness.close("in");
  EXPECT_TRUE(harness.run.wait(wait_limit));
  const Counters counters = harness.stop();
  EXPECT_EQ(counters.answered, 30);
  EXPECT_EQ(connection(counters, "f -> tap").dropped, 28);
}

TEST_P(SideBranches, the_run_waits_for_a_branch_that_is_still_at_work) {
  GraphHarness harness(with_tap("Dawdle"), options());
  for (const u32 x : {1500, 1}) harness.push("in", {x});
  harness.close("in");
  EXPECT_TRUE(harness.run.wait(wait_limit));
  EXPECT_EQ(connection(harness.stop(0ns), "f -> tap").dropped, 0);
}

TEST(SideBranchPlans, branches_get_grids_of_their_own_as_far_as_the_budget_and_the_card_allow) {
  std::vector<NodeText> nodes{input("in", 1), {"f", "Affine"}, output("out")};
  std::vector<PathText> paths{{"in -> f -> out"}};
  for (const std::string tap : {"a", "b", "c", "d"}) {
    nodes.insert(nodes.end(), {{tap, "Affine"}, output(tap + "_out")});
    paths.insert(paths.end(),
                 {{"f -> " + tap, {.policy = Policy::latest}}, {tap + " -> " + tap + "_out"}});
  }
  const std::string plan = gpu_plan(graph(nodes, paths));
  for (const char* row :
       {"f Affine gpu 1", "a Affine gpu, grid 2", "c Affine gpu, grid 4", "d Affine gpu, grid 2"})
    EXPECT_THAT(plan, HasSubstr(row));
  EXPECT_THAT(gpu_plan(graph(nodes, paths), {.budget = 10}), testing::Not(HasSubstr("grid")));
}

}  // namespace
}  // namespace headrace::test
