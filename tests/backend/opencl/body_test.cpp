// Tests the parameters, state and ranges that a stage's OpenCL body gets. Each stage's C++ must
// give the same results.
#include <gmock/gmock.h>

#include "stages.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

using OpenclBodies = OnEveryBackend;
HEADRACE_ON(all_targets, OpenclBodies);

TEST_P(OpenclBodies, every_kind_of_parameter_arrives_and_changes) {
  const StageHarness harness(row("float32", Shape{2, 3}, {{"EchoParameters"}}), options(),
                             "float64");
  const Numbers record(6, 5);
  EXPECT_THAT(harness.answer(record), ElementsAre(0, -3, 0.1, 0, 1, 0, 0, 0, 0, 0, 0, 2, 3));
  harness.set({{"on", true},
               {"small", -300},
               {"way", "down"},
               {"limits", "6:7"},
               {"baseline", 2.5},
               {"gate", "4,9"},
               {"press", true}});
  EXPECT_THAT(harness.answer(record), ElementsAre(1, -300, 0.1, 1, 0, 2.5, 0, 1, 4, 9, 1, 2, 3));
}

TEST_P(OpenclBodies, an_array_may_grow_while_records_are_in_flight) {
  const StageHarness harness(row("float32", 2, {{"Weigh", {{"weights", 1}, {"offsets", -7}}}}),
                             options(), "float32");
  const std::array counts{3U, 100'000U, 1U, 300'000U};
  for (const u32 count : counts) {
    harness.set({{"weights", Numbers(count, 2)}});
    for (u32 i = 0; i < 3; ++i) harness.push({1, double(i)});
  }
  for (const double count : counts) {
    for (u32 i = 0; i < 3; ++i) {
      EXPECT_THAT(harness.take().values, ElementsAre(2 * count - 7, 2 * count * i - 7));
    }
  }
}

TEST_P(OpenclBodies, what_is_kept_sees_the_records_in_order) {
  constexpr u32 size = 100;
  for (const char* team : {"auto", "warp"}) {
    const StageHarness harness(row("float32", size, {{"RunningSums", {{"team", team}}}}, 64),
                               options(), "float32");
    for (u32 first = 1; first < 500; first += 50) {
      for (u32 n = first; n < first + 50; ++n) harness.push(Numbers(size, n));
      for (u32 n = first; n < first + 50; ++n) {
        const u32 so_far = n * (n + 1) / 2;
        ASSERT_EQ(harness.take().values, Numbers(size, so_far + size * n));
      }
    }
  }
}

TEST_P(OpenclBodies, ranges_have_their_place_and_their_lead_and_may_be_skipped) {
  const headrace::Run run(
      chain({{"dtype", "float32"}, {"shape", 6}}, "FirstOfRange", {{"ranges", "4-5,1-3,2-2"}}),
      options());
  ASSERT_EQ(run.writer<float>("in").push(std::array{10.F, -1.F, 0.F, 0.F, 14.F, 0.F}), Status::ok);
  const Result<Hit> result = run.reader<Hit>("out").take(wait_limit);
  EXPECT_THAT(result.values, ElementsAre(testing::FieldsAre(0, 4, 4, testing::_),
                                         testing::FieldsAre(2, 2, -10, testing::_)));
  EXPECT_EQ(result.flags, 1 << 8);
}

TEST_P(OpenclBodies, parameters_and_columns_may_have_the_names_that_opencl_reserves) {
  const headrace::Run run(chain({{"dtype", "float32"}, {"shape", 1}}, "Reserved",
                                {{"constant", 101}, {"private", "4,9"}}),
                          options());
  ASSERT_EQ(run.writer<float>("in").push(std::array{0.F}), Status::ok);
  EXPECT_THAT(run.reader<Keywords>("out").take(wait_limit).values,
              ElementsAre(testing::FieldsAre(191, 10)));
}

TEST_P(OpenclBodies, a_stage_without_one_runs_on_the_cpu_among_them) {
  const Settings on_cpu{{"to", "float32"}, {"backend", "cpu"}};
  const StageHarness harness(
      row("int16", 2, {{"add"}, {"convert", on_cpu}, {"add"}, {"RunningSums"}}), options(),
      "float32");
  EXPECT_THAT(harness.answer({1, 2}), ElementsAre(10, 11));
}

}  // namespace
}  // namespace headrace::test
