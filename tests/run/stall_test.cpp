// Tests what the watchdog reports about a run in which nothing moves.
#include <mutex>
#include <thread>

#include "api/assemble.hpp"
#include "run/watchdog.hpp"
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class Stalls : public InEveryMode {
 protected:
  RunOptions watched(Duration idle_timeout = forever) {
    RunOptions chosen = options();
    chosen.stall_timeout = 1s;
    chosen.idle_timeout = idle_timeout;
    chosen.log = [this](const std::string& line) {
      const std::scoped_lock lock(mutex_);
      lines_.push_back(line);
    };
    return chosen;
  }

  std::vector<std::string> lines() {
    const std::scoped_lock lock(mutex_);
    return lines_;
  }

  static Pipeline row() {
    return graph({input("in", 2), {"f", "Affine"}, output("out")},
                 {{"in -> f -> out", {.depth = 2}}});
  }

  static void push_four(const GraphHarness& harness) {
    for (u32 n = 0; n < 4; ++n) harness.push("in", {n, n});
  }

  static void expect_failure(GraphHarness& harness, const std::string& message) {
    ASSERT_TRUE(harness.run.wait(wait_limit));
    EXPECT_THAT([&] { harness.run.stop(); }, testing::ThrowsMessage<Error>(message));
    const Counters counters = harness.run.counters();
    EXPECT_EQ(counters.records, counters.answered + counters.dropped + counters.lost);
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
};
HEADRACE_IN_EVERY_MODE(Stalls);

TEST_P(Stalls, a_reader_that_stays_away_is_named_once_and_a_silent_source_never) {
  GraphHarness silent(row(), watched());
  GraphHarness harness(row(), watched());
  push_four(harness);
  harness.await([&](const Counters& /*now*/) { return !lines().empty(); });
  std::this_thread::sleep_for(100ms);
  harness.close("in");
  EXPECT_EQ(harness.rest("out").size(), 4);
  EXPECT_EQ(harness.stop().lost, 0);
  EXPECT_EQ(silent.stop().records, 0);
  // The source may have stopped a moment after the stage.
  EXPECT_THAT(lines(), testing::ElementsAre(testing::MatchesRegex(
                           "no progress for 1 s: (in waits for room in \"in -> f\"; )?f waits "
                           "for room in \"f -> out\"; out takes no results")));
}

TEST_P(Stalls, a_result_longer_than_its_queue_waits_for_a_reader_that_stays_away) {
  constexpr u32 size = 4096;
  GraphHarness harness(graph({input("in", size), {"f", "Select", {{"of", 1}}}, output("out")},
                             {{"in -> f -> out", {.depth = 2}}}),
                       watched());
  harness.push("in", record_of(0, size));
  harness.await([&](const Counters& /*now*/) { return !lines().empty(); });
  EXPECT_THAT(lines(),
              testing::ElementsAre(
                  "no progress for 1 s: f waits for room in \"f -> out\"; out takes no results"));
  EXPECT_EQ(harness.take("out"), (Answer{0, record_of(0, size)}));
  EXPECT_EQ(harness.stop().lost, 0);
}

TEST_P(Stalls, a_join_that_waits_for_a_silent_source_is_named_and_goes_on) {
  GraphHarness harness(graph({input("in", 2), input("b", 2), {"mix", "Mix"}, output("out")},
                             {{"in -> mix.left -> out", {.depth = 4}}, {"b -> mix.right"}}),
                       watched());
  push_four(harness);
  harness.await([&](const Counters& /*now*/) { return !lines().empty(); });
  EXPECT_THAT(lines(), testing::ElementsAre(testing::EndsWith(
                           "mix waits for a record in \"b -> mix.right\"; b is silent")));
  harness.push("b", {1, 1});
  EXPECT_EQ(harness.take("out"), (Answer{0, {3, 3}}));
}

TEST_P(Stalls, a_source_that_is_silent_for_its_idle_timeout_fails_the_run_with_nothing_lost) {
  GraphHarness harness(row(), watched(1s));
  push_four(harness);
  EXPECT_FALSE(harness.run.wait(1200ms));
  EXPECT_EQ(harness.rest("out", Status::failed).size(), 4);
  expect_failure(harness, "in: no record came within the `idle_timeout` of 1 s");
  EXPECT_EQ(harness.run.counters().answered, 4);
}

// Runs the watchdog alone, on team counters that the test makes up.
class StallDiagnoses : public testing::Test {
 protected:
  class FirstLease final : public detail::Execution {
    bool halt(Duration /*timeout*/) override { return true; }
    u64 leases() const override { return 1; }
  };

  void lay_out(const Pipeline& pipeline) {
    using namespace detail;
    CheckedGraph checked = assemble(GraphAccess::of(pipeline)).checked;
    layout_ = std::make_shared<PlanLayout>(
        make_plan(std::move(checked), {{.units = 2, .most_units = 2}}, true),
        std::make_shared<RunMemory>(allocate_pages, std::vector<std::shared_ptr<const TeamMemory>>{
                                                        std::make_shared<TeamMemory>()}));
  }

  detail::TeamCounters& team_counters(u32 role) const {
    return *layout_->addresses.role_layouts[role].team_counters;
  }

  // Runs the watchdog until it fails the run or logs a line.
  void watch() {
    const RunOptions chosen{.log = [this](const std::string& text) { line = text; },
                            .stall_timeout = 200ms};
    const detail::HostCounters counters{
        std::make_shared<detail::Branches>(layout_->plan.checked, run_state, chosen.log)};
    detail::Watchdog watchdog(layout_, counters, {std::make_shared<FirstLease>()}, run_state,
                              std::make_shared<detail::FaultAttribution>("", layout_, counters),
                              chosen);
    const Clock::time_point due = Clock::now() + wait_limit;
    for (; !run_state->failed && line.empty() && Clock::now() < due; watchdog.check())
      std::this_thread::sleep_for(1ms);
  }

  std::shared_ptr<detail::RunState> run_state = std::make_shared<detail::RunState>();
  std::string line;

 private:
  std::shared_ptr<detail::PlanLayout> layout_;
};

// The planner allows no graph that is known to deadlock. These are the counts of a relay that has
// dropped four records and not told the join.
TEST_F(StallDiagnoses, a_deadlock_fails_the_run_and_names_each_wait) {
  lay_out(graph({input("in", 2), {"mix", "Mix"}, output("out")},
                {{"in -> mix.left -> out", {.depth = 4}},
                 {"in -> mix.right", {.depth = 4, .policy = Policy::drop}}}));
  team_counters(0).produced = team_counters(1).consumed[0] = 4;
  watch();
  EXPECT_THAT(
      run_state->reason(),
      testing::MatchesRegex("deadlock: in waits for room in \"in -> mix.left\"; mix waits for a "
                            "record in \"in -> mix.right\"; .* waits for a record in .*"));
}

TEST_F(StallDiagnoses, a_slow_built_in_stage_is_named_and_left_to_finish) {
  lay_out(chain({{"dtype", "int16"}, {"shape", 9}}, "peaks"));
  team_counters(0).produced = 1;
  watch();
  EXPECT_THAT(line,
              testing::StartsWith("stage: has been in one record of \"in -> stage\" for 0.2 s"));
  EXPECT_FALSE(run_state->failed);
}

}  // namespace
}  // namespace headrace::test
