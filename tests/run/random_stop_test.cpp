// Tests stops and aborts at random moments. A stop throws if a team does not exit.
#include <future>
#include <random>
#include <thread>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

constexpr u32 random_stop_record_size = 300;

// What the program does until the stop.
struct Activity {
  u64 most_records;  // with few, the rings are empty at the stop
  bool reads;        // without this, they are full
  bool changes;
};

class RandomStops : public InEveryMode {
 protected:
  // A live parameter, replicas, a barrier, and at the end a ring or a queue.
  static Pipeline pipeline_to_stop(bool ends_in_queue) {
    NodeText last{"last", "Prefix", {{"team_size", 2}}};
    if (ends_in_queue) last = {"last", "Select", {{"team_size", 2}, {"of", 3}}};
    return graph({input("in", random_stop_record_size),
                  {"f", "Affine", {{"replicas", 2}}},
                  last,
                  output("out")},
                 {{"in -> f -> last -> out", {.depth = 2}}});
  }

  static void try_once(std::mt19937& random) {
    const bool ends_in_queue = random() % 2 == 0;
    const Activity activity{random() % 3 == 0 ? random() % 3 : ~u64{0}, random() % 3 != 0,
                            random() % 2 == 0};
    const Duration deadline =
        std::array<Duration, 3>{0ns, 200us, activity.reads ? wait_limit : 1ms}[random() % 3];
    RunOptions chosen = options(false);
    chosen.lease = random() % 2 == 0 ? 100us : 20ms;
    GraphHarness harness(pipeline_to_stop(ends_in_queue), chosen);
    const Writer<u32> writer = harness.run.writer<u32>("in");
    const Reader<u32> reader = harness.run.reader<u32>("out");

    u64 taken = 0;
    const auto take = [&] {
      const Result<u32> result = reader.take(0ns);
      if (!result) return false;
      const Words changed =
          affine(record_of(taken, random_stop_record_size), 1, u32(result.version));
      EXPECT_EQ(result.sequence, taken++);
      EXPECT_TRUE(std::ranges::equal(result.values,
                                     ends_in_queue ? multiples(changed, 3) : prefix(changed)));
      return true;
    };
    std::future<void> stop =
        std::async(std::launch::async, [&, delay = Duration(random() % 1'500'000)] {
          std::this_thread::sleep_for(delay);
          harness.run.stop(deadline);
        });
    u64 pushed = 0;
    for (u64 version = 1; stop.wait_for(0s) != std::future_status::ready;
         std::this_thread::yield()) {
      if (pushed < activity.most_records &&
          writer.push(record_of(pushed, random_stop_record_size), {}, 0ns) == Status::ok)
        ++pushed;
      if (activity.changes && version < 200) harness.run.set("f", {{"offset", version++}});
      if (activity.reads) take();
    }
    stop.get();
    while (take()) {
    }
    const Counters counters = harness.run.counters();
    EXPECT_EQ(counters.records, pushed);
    EXPECT_EQ(counters.answered, taken);
    EXPECT_EQ(counters.lost, deadline == wait_limit ? 0 : pushed - taken);
  }
};
HEADRACE_IN_EVERY_MODE(RandomStops);

TEST_P(RandomStops, every_record_is_answered_rightly_or_counted_as_lost) {
  const u32 trials = is_sanitized() || GetParam().second == Mode::launch ? 200 : 2000;
  for (u32 trial = 0; trial < trials && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    std::mt19937 random(trial);
    try_once(random);
  }
}

// Copying the record takes long enough for the stop to begin meanwhile.
TEST_P(RandomStops, a_push_that_is_under_way_at_the_stop_is_answered_or_refused) {
  constexpr u32 size = 1 << 21;
  const Words record(size);
  for (u32 trial = 0; trial < 5; ++trial) {
    GraphHarness harness(graph({input("in", size), output("out")}, {{"in -> out", {.depth = 2}}}),
                         options());
    std::atomic<bool> has_begun = false;
    auto pushed = std::async(std::launch::async, [&] {
      has_begun = true;
      return harness.run.writer<u32>("in").push(record);
    });
    while (!has_begun) std::this_thread::sleep_for(100us);
    const Counters counters = harness.stop(0ns);
    EXPECT_EQ(counters.records, pushed.get() == Status::ok ? 1 : 0);
  }
}

}  // namespace
}  // namespace headrace::test
