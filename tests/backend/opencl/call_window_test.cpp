// Tests the window of calls that the OpenCL back end sends to the device ahead of the role that
// asks for them. Whatever lies in the ring, each call must get its own result.
#include <gmock/gmock.h>

#include <random>

#include "backend/opencl/transport.hpp"
#include "stages.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

using CallWindow = OnEveryBackend;
HEADRACE_ON(opencl_targets, CallWindow);

TEST_P(CallWindow, is_resident_exactly_where_the_device_allows_it_and_the_mode_asks) {
  detail::opencl::Device& device = detail::opencl::Device::get(0);
  EXPECT_EQ(supports_resident_kernel(device), device.facts.claims_sharing);
  RunOptions chosen = options();
  chosen.budget = 1;
  const headrace::Run run(row("float32", 2, {{"add"}}), chosen);
  const bool stays = device.facts.claims_sharing && chosen.mode == Mode::resident;
  EXPECT_THAT(run.description(), HasSubstr(stays ? ", resident," : ", a window of launches,"));
  EXPECT_EQ(run.backend(), Backend::opencl);
  EXPECT_THAT(row("float32", 2, {{"add"}, {"add"}}).check(chosen), HasSubstr("a window of"));
}

// The ranges come from the stage or with the record, and records go missing on the way.
TEST_P(CallWindow, a_backlog_keeps_its_order_through_losses_and_changes) {
  constexpr u32 size = 300;
  for (const auto& [max_ranges, replicas] : {std::pair(0U, 1), {4, 1}, {0, 3}, {4, 2}}) {
    Settings input{{"dtype", "float32"}, {"shape", size}};
    if (max_ranges != 0) input.emplace("max_ranges", max_ranges);
    const Settings stage{{"ranges", "1-2"}, {"replicas", replicas}};
    const headrace::Run run(chain(input, "FirstOfRange", stage, {.depth = 37}), options());
    const Writer<float> writer = run.writer<float>("in");
    const Reader<Hit> reader = run.reader<Hit>("out");
    std::mt19937 random(max_ranges);
    const auto some_ranges = [&] {
      std::vector<Range> ranges(1 + random() % 4);
      for (Range& range : ranges) range = {u32(random() % size), size - 1};
      return ranges;
    };
    std::vector<Range> usual{{1, 2}};
    for (u32 round = 0; round < 30; ++round) {
      std::vector<std::vector<Range>> asked(1 + random() % 37);
      for (u32 n = 0; n < asked.size(); ++n) {
        if (random() % 9 == 0) run.set("stage", {{"ranges", usual = some_ranges()}});
        if (random() % 7 == 0) writer.count_lost();
        const bool brings = max_ranges != 0 && random() % 2 == 0;
        asked[n] = brings ? some_ranges() : usual;
        std::vector<float> record(size);
        for (u32 i = 0; i < size; ++i) record[i] = float(round + (n + 1) * i);
        const Metadata metadata{.ranges = brings ? asked[n] : std::span<const Range>()};
        ASSERT_EQ(writer.push(record, metadata, wait_limit), Status::ok);
      }
      for (u32 n = 0; n < asked.size(); ++n) {
        const Result<Hit> result = reader.take(wait_limit);
        ASSERT_EQ(result.values.size(), asked[n].size());
        for (u32 r = 0; r < asked[n].size(); ++r) {
          ASSERT_EQ(result.values[r].value, (n + 1) * asked[n][r].first);
        }
      }
    }
  }
}

TEST_P(CallWindow, more_calls_than_a_batch_holds_and_more_output_than_was_guessed) {
  constexpr u32 size = 5000;
  std::vector<Range> ranges(3000, Range{0, size - 1});
  const headrace::Run run(
      chain({{"dtype", "int16"}, {"shape", size}}, "peaks", {{"ranges", ranges}}), options());
  for (const u32 step : {size, 50U}) {
    std::vector<i16> record(size);
    for (u32 i = 1; i < size; i += step) record[i] = 1;
    ASSERT_EQ(run.writer<i16>("in").push(record), Status::ok);
    const Result<Peak> result = run.reader<Peak>("out").take(wait_limit);
    const u32 each = size / step;
    ASSERT_EQ(result.values.size(), ranges.size() * each);
    for (u32 n = 0; n < result.values.size(); ++n) {
      ASSERT_EQ(result.values[n].index, 1 + n % each * step);
      ASSERT_EQ(result.values[n].range, n / each);
    }
  }
}

TEST_P(CallWindow, a_lossy_connection_gives_right_results_and_counts_the_rest) {
  constexpr u32 count = 3000;
  for (const Policy policy : {Policy::drop, Policy::latest}) {
    const ConnectionOptions into{.depth = policy == Policy::drop ? 5U : 0U, .policy = policy};
    headrace::Run run(chain({{"dtype", "float32"}, {"shape", 400}}, "FirstOfRange",
                            {{"ranges", "1-5,399-399"}}, into, {.depth = count}),
                      options());
    std::vector<float> record(400);
    for (u32 n = 0; n < count; ++n) {
      record[1] = record[399] = float(n);
      ASSERT_NE(run.writer<float>("in").push(record, {}, wait_limit), Status::invalid);
    }
    run.stop(wait_limit);
    u64 taken = 0;
    const Reader<Hit> reader = run.reader<Hit>("out");
    for (Result<Hit> result; (result = reader.take(wait_limit)); ++taken) {
      const auto is_its_own = testing::Field(&Hit::value, result.sequence);
      ASSERT_THAT(result.values, ElementsAre(is_its_own, is_its_own));
    }
    EXPECT_GT(taken, 0);
    EXPECT_EQ(taken + run.counters().dropped + run.counters().lost, count);
  }
}

TEST_P(CallWindow, takes_windows_and_the_parts_of_a_split_stage) {
  const Settings split{{"backend", "cpu"}, {"lanes", 3}};
  const StageHarness parts(row("float32", 300, {{"add", split}, {"add"}}, 16), options(),
                           "float32");
  const StageHarness windows(row("float32", 3, {{"add", {}, {.window = 2}}}, 32), options(),
                             "float32");
  for (u32 n = 0; n < 16; ++n) parts.push(Numbers(300, n));
  for (u32 n = 0; n < 16; ++n) windows.push({3. * n, 3. * n + 1, 3. * n + 2});
  for (u32 n = 0; n < 16; ++n) EXPECT_EQ(parts.take().values, Numbers(300, n + 2));
  for (u32 n = 0; n < 24; ++n)
    EXPECT_THAT(windows.take().values, ElementsAre(2 * n + 1, 2 * n + 2));
}

TEST_P(CallWindow, takes_the_pieces_of_a_stage_with_ranges) {
  const Settings ranges{{"ranges", "4-5,0-1"}};
  const StageHarness harness(row("float32", 6, {{"CopyRanges", ranges}, {"add"}}, 8), options(),
                             "float32");
  for (u32 n = 0; n < 8; ++n) harness.push({1, 2, 3, 4, 5, double(n)});
  for (u32 n = 0; n < 8; ++n) EXPECT_THAT(harness.take().values, ElementsAre(6, n + 1, 2, 3));
}

// The writer stays open, so no end marker helps the last records out.
TEST_P(CallWindow, a_source_that_falls_silent_gets_every_answer_and_the_run_stops) {
  for (const Duration lease : {Duration(1ms), forever}) {
    RunOptions chosen = options();
    chosen.lease = lease;
    headrace::Run run(row("float32", 2, {{"add"}}, 64), chosen);
    for (u32 n = 0; n < 50; ++n) {
      ASSERT_EQ(run.writer<float>("in").push(std::array{0.F, float(n)}), Status::ok);
    }
    const Reader<float> reader = run.reader<float>("out");
    for (u32 n = 0; n < 50; ++n) ASSERT_THAT(reader.take(wait_limit).values, ElementsAre(1, n + 1));
    EXPECT_NO_THROW(run.stop());
    EXPECT_EQ(reader.take().status, Status::ended);
    EXPECT_EQ(run.counters().lost, 0);
  }
}

}  // namespace
}  // namespace headrace::test
