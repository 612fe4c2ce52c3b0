// Tests the `integrator` stage.
#include <algorithm>

#include "controllers.hpp"

namespace headrace::test {
namespace {

class Integrators : public ControllerTest {
 protected:
  static StageHarness of_one(const Settings& settings) {
    return ControllerTest::of_one("integrator", settings);
  }
};

TEST_P(Integrators, a_fault_holds_every_command_and_is_counted) {
  const headrace::Run run(row("float32", 2, {{"integrator", {{"gain", 0.5}}}}), options());
  Numbers got;
  Numbers flags;
  for (const double error : {1.0, nan, 1.0, inf}) {
    ASSERT_EQ(run.writer<float>("in").push(std::array{float(error), 2.0F}), Status::ok);
    const Result<float> result = run.reader<float>("out").take(wait_limit);
    got.insert(got.end(), result.values.begin(), result.values.end());
    flags.push_back(result.flags);
    EXPECT_EQ(run.counters().with_nan, flags.size() / 2);
  }
  EXPECT_TRUE(same(got, {-0.5, -1, -0.5, -1, -1, -2, -1, -2}));
  EXPECT_TRUE(same(flags, {0, RecordFlag::has_nan, 0, RecordFlag::has_nan}));
}

TEST_P(Integrators, limits_do_not_wind_up) {
  const StageHarness harness = of_one({{"gain", 0.5}, {"min", -1}, {"max", 1}});
  EXPECT_TRUE(same(commands(harness, {1, 1, 1, 1, -1}), {-0.5, -1, -1, -1, -0.5}));
}

TEST_P(Integrators, limits_bound_the_command_with_its_offset) {
  const StageHarness harness = of_one({{"offset", 10}, {"min", 8}, {"max", 11}, {"leak", 0.5}});
  EXPECT_TRUE(same(commands(harness, {0, 5, 0, -9, 0}), {10, 8, 9, 11, 10.5}));
}

TEST_P(Integrators, an_offset_that_passes_a_limit_leaves_no_trace) {
  for (const double sign : {1, -1}) {
    const StageHarness harness = of_one({{"gain", 0}, {"min", -1}, {"max", 1}});
    EXPECT_TRUE(same(after(harness, {{"offset", 0}}, {1}), {0}));
    EXPECT_TRUE(same(after(harness, {{"offset", 1.5 * sign}}, {1, 1}), {sign, sign}));
    EXPECT_TRUE(same(after(harness, {{"offset", 0}}, {1}), {0}));
    // Meanwhile u follows the errors that lead back, and no others.
    EXPECT_TRUE(
        same(after(harness, {{"offset", 1.5 * sign}, {"gain", 0.125}}, {-sign, sign, -sign}),
             {sign, sign, sign}));
    EXPECT_TRUE(same(after(harness, {{"offset", 0}}, {0}), {-0.125 * sign}));
  }
}

TEST_P(Integrators, a_command_leaves_a_limit_at_once_wherever_that_was_put) {
  const StageHarness harness = of_one({{"offset", 10}, {"min", 12}, {"max", 20}});
  EXPECT_TRUE(same(commands(harness, {0, -1, -6}), {12, 13, 19}));
  harness.set({{"max", 15}});
  EXPECT_TRUE(same(commands(harness, {0, 1}), {15, 14}));
  harness.set({{"offset", 0}, {"reset", true}});
  EXPECT_TRUE(same(commands(harness, {0, -1}), {12, 13}));
}

TEST_P(Integrators, an_open_loop_holds_and_a_reset_acts_once) {
  const StageHarness harness = of_one({{"closed", false}, {"offset", 10}});
  EXPECT_TRUE(same(commands(harness, {1}), {10}));
  harness.set({{"closed", true}});
  EXPECT_TRUE(same(commands(harness, {1, 1}), {9, 8}));
  harness.set({{"closed", false}});
  EXPECT_TRUE(same(commands(harness, {1, 1}), {8, 8}));
  harness.set({{"reset", true}});
  EXPECT_TRUE(same(commands(harness, {1}), {10}));
  harness.set({{"closed", true}});
  EXPECT_TRUE(same(commands(harness, {1, 1}), {9, 8}));
  harness.set({{"reset", true}});
  harness.set({{"gain", 2}});
  EXPECT_TRUE(same(commands(harness, {1, 1}), {8, 6}));
}

// The state lies on chip during a lease, and these last 100 us.
TEST_P(Integrators, each_element_follows_its_own_terms_through_many_leases_on_every_team) {
  constexpr u32 size = 1321;
  Numbers gain = noise(size, 1, 99);
  for (double& each : gain) each /= 100;
  const Numbers most = noise(size, 50, 150, 1);
  RunOptions brief = options();
  brief.lease = std::chrono::microseconds(100);
  std::vector<Settings> teams = on_each_team({});
  teams.emplace_back();
  for (Settings& settings : teams) {
    settings.insert({{"gain", gain}, {"leak", 0.03}, {"min", -90}, {"max", most}});
    const StageHarness harness(row("int16", size, {{"integrator", settings}}), brief, "float32");
    Numbers wanted(size);
    for (u32 n = 0; n < 100; ++n) {
      const Numbers errors = noise(size, -100, 100, n);
      for (u32 i = 0; i < size; ++i) {
        wanted[i] = std::clamp((1 - 0.03) * wanted[i] - gain[i] * errors[i], -90.0, most[i]);
      }
      ASSERT_TRUE(same(harness.answer(errors), as_float32(wanted))) << n;
    }
    EXPECT_TRUE(harness.finish().empty());
  }
}

TEST_P(Integrators, terms_that_do_not_fit_are_refused) {
  const auto with = [](const Settings& settings) {
    return refusal(row("float32", 3, {{"integrator", settings}}));
  };
  for (const char* name : {"gain", "leak", "min", "max", "slew", "offset"}) {
    EXPECT_TRUE(says(with({{name, Numbers{0, 1}}}), name, "one for each element"));
  }
  EXPECT_TRUE(says(with({{"min", Numbers{0, 2, 0}}, {"max", 1}}), "`min` is above", "swap"));
  EXPECT_TRUE(says(with({{"leak", 1.5}}), "leak", "1.5"));
}

HEADRACE_ON_EVERY_BACKEND(Integrators);

}  // namespace
}  // namespace headrace::test
