// Tests that records and state survive the hand-over from one kernel launch to the next.
#include <numeric>

#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

class Leases : public OnEveryBackend {
 protected:
  static RunOptions with_lease(Duration lease) {
    RunOptions chosen = options();
    chosen.lease = lease;
    return chosen;
  }

  static void let_leases_pass(const headrace::Run& run) {
    const u64 wanted = run.counters().leases + 5;
    const Clock::time_point deadline = Clock::now() + wait_limit;
    while (run.counters().leases < wanted && Clock::now() < deadline) run.wait(1ms);
    ASSERT_GE(run.counters().leases, wanted);
  }

  // A reused slot is where a missing acquire shows, so the ring is as small as it can be.
  static void soak_two_slots(u64 records_on_gpu, u32 size, const Settings& placement) {
    // Where PoCL's kernel shares a core with the host, a hop takes a time slice.
    const bool is_slow = is_sanitized() || GetParam().backend == Backend::opencl;
    const u64 batch = on_gpu() ? records_on_gpu : records_on_gpu / (is_slow ? 4000 : 200);
    const u64 leases = on_gpu() ? 500 : 3;
    Stream stream(chain(words(size), "add", placement, {.depth = 2}), with_lease(1ms));
    // A quick machine needs several batches to meet that many hand-overs.
    const Clock::time_point deadline = Clock::now() + wait_limit;
    u64 records = 0;
    while (records == 0 || (stream.run.counters().leases <= leases && Clock::now() < deadline)) {
      ASSERT_TRUE(stream.pump_through_add(batch, size, records));
      records += batch;
    }
    stream.run.stop();
    const Counters counters = stream.run.counters();
    EXPECT_EQ(counters.answered, records);
    EXPECT_EQ(counters.lost, 0);
    EXPECT_GT(counters.leases, leases);
    RecordProperty("leases", std::to_string(counters.leases));
  }
};
HEADRACE_ON(all_targets, Leases);

TEST_P(Leases, ten_million_small_records_pass_through_two_slots) {
  soak_two_slots(10'000'000, 8, {});
}

TEST_P(Leases, ten_million_records_pass_through_two_slots) { soak_two_slots(10'000'000, 256, {}); }

TEST_P(Leases, records_for_a_team_of_three_pass_through_two_slots) {
  soak_two_slots(300'000, 2000, {{"team_size", 3}});
}

TEST_P(Leases, state_survives_hand_overs) {
  for (const u32 team_size : {1, 3}) {
    const Stream stream(chain(words(5), "RunningTotal", {{"team_size", team_size}}, {.depth = 4}),
                        with_lease(200us));
    u32 total = 1000;
    EXPECT_TRUE(stream.pump(
        is_sanitized() ? 500 : 2000,
        [](u64 sequence, std::span<u32> samples) { std::ranges::fill(samples, sequence); },
        [&](u64 sequence, std::span<const u32> values) {
          return values[4] == (total += sequence);
        }));
    let_leases_pass(stream.run);
    EXPECT_EQ(stream.answer(Words(5, 0)), Words(5, total));
  }
}

TEST_P(Leases, a_result_that_waits_for_room_survives_hand_overs) {
  const Stream stream(chain(words(2), "CountUp", {}, {}, {.depth = 2}), with_lease(200us));
  for (const u32 count : {500, 100'000}) {
    ASSERT_EQ(stream.writer.push(Words{count, 9}), Status::ok);
    let_leases_pass(stream.run);
    Words expected(count);
    std::iota(expected.begin(), expected.end(), 9);
    EXPECT_EQ(stream.take_values(), expected);
  }
}

TEST_P(Leases, an_endless_lease_is_never_handed_over) {
  const Stream stream(chain(words(1), "add"), with_lease(forever));
  EXPECT_TRUE(stream.pump_through_add(1000, 1));
  EXPECT_FALSE(stream.run.wait(50ms));
  EXPECT_EQ(stream.run.counters().leases, 1);
}

TEST_P(Leases, a_run_answers_after_its_neighbour_is_destroyed) {
  for (const Duration lease : {Duration(20ms), forever}) {
    const Stream kept(chain(words(1), "add"), with_lease(lease));
    {
      const Stream neighbour(chain(words(2), "TeamCalls"), with_lease(lease));
      EXPECT_EQ(neighbour.answer({1, 2}).size(), 2);
    }
    EXPECT_THAT(kept.answer({4}), ElementsAre(5));
  }
}

TEST_P(Leases, launch_mode_gives_the_same_results) {
  RunOptions launching = options();
  launching.mode = Mode::launch;
  for (const u32 size : {8, 1000, 20'000}) {
    const Stream stream(chain(words(size), "add", {}, {.depth = 5}), launching);
    EXPECT_TRUE(stream.pump_through_add(300, size));
  }
}

TEST_P(Leases, launch_mode_waits_for_a_slow_reader) {
  RunOptions launching = with_lease(1ms);
  launching.mode = Mode::launch;
  const Stream stream(chain(words(2), "add", {}, {.depth = 4}, {.depth = 4}), launching);
  const u64 count = stream.fill_up({1, 2});
  EXPECT_EQ(count, 8);
  for (u64 i = 0; i < count; ++i) EXPECT_THAT(stream.take_values(), ElementsAre(2, 3));
}

}  // namespace
}  // namespace headrace::test
