// Tests the `state_space` stage. tests/python compares it with SciPy.
#include "controllers.hpp"

namespace headrace::test {
namespace {

class StateSpaces : public ControllerTest {};

TEST_P(StateSpaces, the_output_comes_before_the_state_moves) {
  const StageHarness decaying = of_one("state_space", {{"a", 0.5}, {"b", 1}, {"c", 2}, {"d", 0}});
  EXPECT_TRUE(same(commands(decaying, {1, 0, 0}), {0, 2, 1}));
  const StageHarness turning = of_one("state_space", {{"a", Value(Numbers{0, 1, -1, 0}, 2)},
                                                      {"b", Value(Numbers{0, 1}, 1)},
                                                      {"c", Value(Numbers{1, 0}, 2)},
                                                      {"d", 3}});
  EXPECT_TRUE(same(commands(turning, {1, 0, 0, 0, 0}), {3, 0, 1, 0, -1}));
}

TEST_P(StateSpaces, new_matrices_and_closing_the_loop_take_effect_gradually) {
  const StageHarness harness =
      of_one("state_space", {{"a", 0}, {"b", 0}, {"c", 0}, {"d", 1}, {"fade", 0.5}});
  EXPECT_TRUE(same(commands(harness, {8}), {8}));
  EXPECT_TRUE(same(after(harness, {{"d", 3}}, {8, 8, 8}), {8, 16, 20}));
  EXPECT_TRUE(same(after(harness, {{"closed", false}}, {0}), {20}));
  EXPECT_TRUE(same(after(harness, {{"closed", true}}, {0, 0, 0}), {20, 10, 5}));
}

TEST_P(StateSpaces, a_change_while_the_last_one_fades_gives_no_jolt_either) {
  const StageHarness harness =
      of_one("state_space", {{"a", 0}, {"b", 0}, {"c", 0}, {"d", 1}, {"fade", 0}});
  EXPECT_TRUE(same(commands(harness, {8}), {8}));
  EXPECT_TRUE(same(after(harness, {{"d", 3}}, {8}), {8}));
  EXPECT_TRUE(same(after(harness, {{"d", 5}}, {8, 9}), {8, 13}));
}

TEST_P(StateSpaces, limits_that_come_later_do_not_wind_up_unless_that_is_asked_for) {
  const StageHarness harness = of_one("state_space", {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}});
  EXPECT_TRUE(same(after(harness, {{"max", 2}}, {1, 5, 5, -1}), {1, 2, 2, 1}, 1e-6));
  EXPECT_TRUE(same(after(harness, {{"offset", 0}}, {5, 5, -1}), {2, 2, 1}, 1e-6));
  EXPECT_TRUE(same(after(harness, {{"anti_windup", 0}}, {5, -1, -4}), {2, 2, 1}, 1e-6));
}

TEST_P(StateSpaces, a_state_that_overflows_is_flagged_and_moves_nothing_until_a_reset) {
  const StageHarness harness = of_one("state_space", {{"a", 0x1p100}, {"b", 1}, {"c", 1}});
  EXPECT_TRUE(same(commands(harness, {1, 0}), {0, 1}));
  harness.push({0});
  const Reply reply = harness.take();
  EXPECT_EQ(reply.flags, RecordFlag::has_nan);
  EXPECT_TRUE(same(reply.values, {1}));
  EXPECT_TRUE(same(after(harness, {{"reset", true}}, {3, 0}), {0, 3}));
}

// `a` rotates the states, so that all sums stay whole and exact.
TEST_P(StateSpaces, every_team_gives_the_same_outputs) {
  constexpr u32 states = 67;
  constexpr u32 inputs = 19;
  constexpr u32 outputs = 35;
  Numbers a(states * states);
  for (u32 i = 0; i < states; ++i) a[i * states + (i + 1) % states] = 1;
  const Numbers b = noise(states * inputs, -3, 3, 1);
  const Numbers c = noise(outputs * states, -3, 3, 2);
  const Numbers d = noise(outputs * inputs, -3, 3, 3);
  const auto combine = [](const Numbers& left, const Numbers& x, const Numbers& right,
                          const Numbers& u) {
    Numbers sums(left.size() / x.size());
    for (u64 i = 0; i < left.size(); ++i) sums[i / x.size()] += left[i] * x[i % x.size()];
    for (u64 i = 0; i < right.size(); ++i) sums[i / u.size()] += right[i] * u[i % u.size()];
    return sums;
  };
  for (const Settings& settings : on_each_team({{"a", a}, {"b", b}, {"c", c}, {"d", d}})) {
    const StageHarness harness =
        start(row("int16", inputs, {{"state_space", settings}}, 4), "float32");
    Numbers x(states);
    for (u32 n = 0; n < 20; ++n) {
      const Numbers u = noise(inputs, -9, 9, n);
      ASSERT_TRUE(same(harness.answer(u), combine(c, x, d, u))) << n;
      x = combine(a, x, b, u);
    }
  }
}

TEST_P(StateSpaces, matrices_that_do_not_fit_are_refused) {
  const auto with = [](Settings settings) {
    settings.insert({{"a", Numbers(4, 1)}, {"b", Numbers(6, 1)}, {"c", Numbers(2, 1)}});
    return refusal(row("float32", 3, {{"state_space", settings}}));
  };
  EXPECT_TRUE(says(refusal(row("float32", 3, {{"state_space"}})), "needs `a`", "list of rows"));
  EXPECT_TRUE(says(with({{"a", Numbers(3, 1)}}), "`a` is not square", "each state"));
  EXPECT_TRUE(says(with({{"b", Value(Numbers(6, 1), 2)}}), "`b`", "a column for each sample"));
  EXPECT_TRUE(says(with({{"c", Numbers(3, 1)}}), "`c`", "a column for each state"));
  EXPECT_TRUE(says(with({{"c", 1}}), "`c`", "a column for each state"));
  EXPECT_TRUE(says(with({{"d", 1}}), "`d`", "or 0"));
  EXPECT_TRUE(says(with({{"anti_windup", 1}}), "`anti_windup`", "a row for each state"));
  EXPECT_TRUE(says(with({{"max", Numbers(3, 1)}}), "`max`", "one for each element"));

  const StageHarness harness = of_one("state_space", {{"a", 0}, {"b", 1}, {"c", 1}});
  const Settings larger{{"a", Numbers(4, 0)}, {"b", Numbers(2, 1)}, {"c", Numbers(2, 1)}};
  EXPECT_TRUE(says(harness.refusal(larger), "", "new run"));
}

HEADRACE_ON_EVERY_BACKEND(StateSpaces);

}  // namespace
}  // namespace headrace::test
