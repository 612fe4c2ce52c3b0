// Tests what all controllers share: limits, slew, offset, opening, resets and faulty records.
#include <cmath>
#include <random>

#include "controllers.hpp"

namespace headrace::test {
namespace {

class Limiters : public ControllerTest {
 protected:
  // Each controller, with the gains that make its command minus the sum of the errors.
  static std::vector<Step> summers(const Settings& limits) {
    std::vector<Step> steps{{"integrator"},
                            {"pid", {{"ki", 1}}},
                            {"state_space", {{"a", 1}, {"b", -1}, {"c", 1}, {"d", -1}}}};
    for (Step& step : steps) step.settings.insert(limits.begin(), limits.end());
    return steps;
  }

  template <class Test>
  static void for_each_controller(const Settings& limits, Test test) {
    for (const Step& step : summers(limits)) {
      SCOPED_TRACE(step.type);
      test(of_one(step.type, step.settings));
    }
  }

  static constexpr double near = 1e-6;
};

TEST_P(Limiters, a_command_leaves_a_limit_as_soon_as_the_error_turns) {
  for_each_controller({{"min", -2}, {"max", 1}}, [](const StageHarness& harness) {
    EXPECT_TRUE(same(commands(harness, {1, 5, 5, 5, -1, -9, -9, 0.5}),
                     {-1, -2, -2, -2, -1, 1, 1, 0.5}, near));
  });
}

TEST_P(Limiters, what_the_slew_cuts_off_is_not_owed) {
  for_each_controller({{"slew", 0.25}}, [](const StageHarness& harness) {
    EXPECT_TRUE(
        same(commands(harness, {-1, 0, 0, 0.125, 9}), {0.25, 0.25, 0.25, 0.125, -0.125}, near));
  });
}

TEST_P(Limiters, a_new_offset_and_a_reset_are_slewed_too) {
  for_each_controller({{"slew", 1}, {"offset", 10}}, [](const StageHarness& harness) {
    EXPECT_TRUE(same(commands(harness, {-1, -1}), {11, 12}, near));
    EXPECT_TRUE(same(after(harness, {{"offset", 12.5}}, {0, 0, 0, 0}), {13, 14, 14.5, 14.5}, near));
    EXPECT_TRUE(same(after(harness, {{"reset", true}}, {0, 0, 0}), {13.5, 12.5, 12.5}, near));
  });
}

TEST_P(Limiters, an_open_loop_holds_its_command_and_a_reset_returns_it_to_the_offset) {
  for_each_controller({{"offset", 10}}, [](const StageHarness& harness) {
    EXPECT_TRUE(same(commands(harness, {1, 1}), {9, 8}));
    EXPECT_TRUE(same(after(harness, {{"closed", false}}, {5, 5}), {8, 8}));
    EXPECT_TRUE(same(after(harness, {{"closed", true}}, {0, 1}), {8, 7}));
    EXPECT_TRUE(same(after(harness, {{"closed", false}, {"reset", true}}, {5}), {10}));
    EXPECT_TRUE(same(after(harness, {{"closed", true}}, {0, 1}), {10, 9}));
  });
}

TEST_P(Limiters, a_faulty_record_repeats_the_command_and_leaves_no_trace) {
  for (const Step& step : summers({})) {
    const headrace::Run run(row("float32", 1, {step}, 4), options());
    Numbers got;
    Numbers flags;
    for (const double error : {1.0, 1.0, nan, 100.0, -inf, 1.0}) {
      const u32 sent = error == 100 ? RecordFlag::incomplete : 0;
      ASSERT_EQ(run.writer<float>("in").push(std::array{float(error)}, {.flags = sent}),
                Status::ok);
      const Result<float> result = run.reader<float>("out").take(wait_limit);
      ASSERT_TRUE(result);
      got.push_back(result.values[0]);
      flags.push_back(result.flags);
    }
    EXPECT_TRUE(same(got, {-1, -2, -2, -2, -2, -3})) << step.type;
    EXPECT_TRUE(
        same(flags, {0, 0, RecordFlag::has_nan, RecordFlag::incomplete, RecordFlag::has_nan, 0}))
        << step.type;
  }
}

TEST_P(Limiters, no_series_of_changes_takes_a_command_past_its_limits_or_its_slew) {
  const std::vector<std::pair<Step, const char*>> controllers{
      {{"integrator"}, "gain"},
      {{"pid", {{"ki", 0.25}, {"kd", 2}}}, "kp"},
      {{"state_space", {{"a", 1.125}, {"b", 1}, {"c", 1}, {"d", 0.5}}}, "c"}};
  for (auto [step, gain] : controllers) {
    step.settings.insert({{"min", -3}, {"max", 2}, {"slew", 0.5}});
    const StageHarness harness = of_one(step.type, step.settings);
    std::minstd_rand random(1);
    const auto draw = [&] { return double(random() % 65) / 8 - 4; };
    double last = 0;
    double travelled = 0;
    for (u32 n = 0; n < 600; ++n) {
      const std::array<Settings, 4> changes{
          {{{gain, draw()}}, {{"offset", draw()}}, {{"closed", draw() > -2}}, {{"reset", true}}}};
      if (const u64 choice = random() % 16; choice < changes.size())
        harness.set(changes.at(choice));
      const double command = commands(harness, {random() % 20 == 0 ? nan : draw()}).at(0);
      ASSERT_TRUE(command >= -3 && command <= 2) << step.type << " at " << n;
      ASSERT_LE(std::abs(command - last), 0.5 + near) << step.type << " at " << n;
      travelled += std::abs(command - last);
      last = command;
    }
    EXPECT_GT(travelled, 50) << step.type;
  }
}

HEADRACE_ON_EVERY_BACKEND(Limiters);

}  // namespace
}  // namespace headrace::test
