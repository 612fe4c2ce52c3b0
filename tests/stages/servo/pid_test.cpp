// Tests the `pid` stage. tests/python compares it with SciPy.
#include "controllers.hpp"

namespace headrace::test {
namespace {

class Pids : public ControllerTest {};

TEST_P(Pids, the_derivative_gives_no_kick_at_the_start_or_after_a_reset) {
  const StageHarness harness = of_one("pid", {{"kd", 1}});
  EXPECT_TRUE(same(commands(harness, {5, 5, 7}), {0, 0, -2}));
  EXPECT_TRUE(same(after(harness, {{"reset", true}}, {20, 21}), {0, -1}));
}

TEST_P(Pids, the_integral_stops_at_a_limit) {
  const StageHarness harness = of_one("pid", {{"ki", 0.5}, {"min", -1}, {"max", 1}});
  EXPECT_TRUE(same(commands(harness, {1, 1, 1, 1, -1}), {-0.5, -1, -1, -1, -0.5}));
}

TEST_P(Pids, a_spike_that_meets_a_limit_leaves_the_integral_as_it_was) {
  const StageHarness harness = of_one("pid", {{"kp", 1}, {"ki", 0.25}, {"min", -2}, {"max", 2}});
  EXPECT_TRUE(same(commands(harness, {1, 100, 0}), {-1.25, -2, -0.25}));
}

TEST_P(Pids, a_new_gain_does_not_move_the_command) {
  const StageHarness summing = of_one("pid", {{"ki", 1}});
  EXPECT_TRUE(same(commands(summing, {1, 1}), {-1, -2}));
  EXPECT_TRUE(same(after(summing, {{"ki", 5}}, {0, 1}), {-2, -7}));

  const StageHarness ramped = of_one("pid", {{"kp", 1}, {"kd", 1}});
  EXPECT_TRUE(same(commands(ramped, {2, 2}), {-2, -2}));
  EXPECT_TRUE(same(after(ramped, {{"kp", 10}, {"kd", 3}}, {2, 3, 3}), {-2, -15, -12}));
}

TEST_P(Pids, closing_the_loop_on_a_large_error_does_not_move_the_command) {
  const StageHarness harness = of_one("pid", {{"kp", 4}, {"kd", 2}, {"closed", false}});
  EXPECT_TRUE(same(commands(harness, {1}), {0}));
  EXPECT_TRUE(same(after(harness, {{"closed", true}}, {50, 50, 49}), {0, 0, 6}));
}

// The state lies on chip during a lease, and these last 100 us. Halfway, the gains that all share
// give way to a list of the same, which takes the other path.
TEST_P(Pids, every_team_keeps_each_element_s_state_through_many_leases) {
  constexpr u32 size = 1321;
  RunOptions brief = options();
  brief.lease = std::chrono::microseconds(100);
  std::vector<Settings> teams = on_each_team({});
  teams.emplace_back();
  for (Settings& settings : teams) {
    settings.insert({{"kp", 2}, {"ki", 0.5}, {"kd", 3}});
    const StageHarness harness(row("int16", size, {{"pid", settings}}, 4), brief, "float32");
    Numbers sums(size);
    Numbers last = noise(size, -100, 100, 0);
    for (u32 n = 0; n < 40; ++n) {
      if (n == 20) harness.set({{"kp", Numbers(size, 2)}});
      const Numbers errors = noise(size, -100, 100, n);
      Numbers wanted(size);
      for (u32 i = 0; i < size; ++i) {
        sums[i] += errors[i];
        wanted[i] = -(2 * errors[i] + 0.5 * sums[i] + 3 * (errors[i] - last[i]));
      }
      ASSERT_TRUE(same(harness.answer(errors), wanted)) << n;
      last = errors;
    }
  }
}

TEST_P(Pids, gains_that_do_not_fit_are_refused) {
  for (const char* name : {"kp", "ki", "kd"}) {
    const auto with = [&](const Value& gain) {
      return refusal(row("float32", 3, {{"pid", {{name, gain}}}}));
    };
    EXPECT_TRUE(says(with(Numbers{0, 1}), name, "one for each element"));
    EXPECT_TRUE(says(with(nan), name, "nan"));
  }
}

HEADRACE_ON_EVERY_BACKEND(Pids);

}  // namespace
}  // namespace headrace::test
