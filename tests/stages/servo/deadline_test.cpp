// Tests the deadline on a result.
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

using Deadlines = StageTest;

TEST_P(Deadlines, a_late_result_is_flagged_counted_and_still_whole) {
  RunOptions within_an_hour = options();
  within_an_hour.deadline = std::chrono::hours(1);
  const headrace::Run run(row("float32", 1, {{"integrator"}}), within_an_hour);
  double wanted = 0;
  for (const int age : {0, 2, 0, 3}) {
    const Metadata metadata{.timestamp = Clock::now() - std::chrono::hours(age)};
    ASSERT_EQ(run.writer<float>("in").push(std::array{1.0F}, metadata), Status::ok);
    const Result<float> result = run.reader<float>("out").take(wait_limit);
    EXPECT_EQ(result.flags, age == 0 ? 0 : RecordFlag::late);
    EXPECT_TRUE(same({result.values.begin(), result.values.end()}, {--wanted}));
  }
  EXPECT_EQ(run.counters().late, 2);
  EXPECT_EQ(run.counters().lost, 0);
}

HEADRACE_ON_EVERY_BACKEND(Deadlines);

}  // namespace
}  // namespace headrace::test
