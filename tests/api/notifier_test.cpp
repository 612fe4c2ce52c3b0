// Tests notifiers and callbacks, which wait without spinning, and the pinning of threads that spin.
#include <poll.h>
#include <sched.h>

#include <filesystem>
#include <future>
#include <thread>

#include "board.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

bool fires(const Notifier& notifier, Duration timeout = wait_limit) {
  pollfd event{notifier.descriptor(), POLLIN, 0};
  return poll(&event, 1, int(timeout / 1ms)) == 1;
}

class Notifiers : public BoardTest {
 protected:
  struct Ends {
    explicit Ends(const Step& step = add_one, u32 size = 100)
        : run(row("int32", size, {step}, 8), options()), samples(record(0, size)) {}

    void push(u32 count) const {
      for (; count > 0; --count) ASSERT_EQ(writer.push(samples, {}, wait_limit), Status::ok);
    }

    headrace::Run run;
    Writer<i32> writer = run.writer<i32>("in");
    std::vector<i32> samples;
  };
};

TEST_P(Notifiers, a_descriptor_fires_once_enough_results_are_ready_and_again_after_rearm) {
  const Ends ends;
  const Reader<i32> reader = ends.run.reader<i32>("out");
  const Notifier notifier = reader.notify({.count = 3});
  for (u32 round = 0; round < 4; ++round) {
    ends.push(2);
    EXPECT_FALSE(fires(notifier, 10ms));
    ends.push(1);
    ASSERT_TRUE(fires(notifier));
    for (u32 i = 0; i < 3; ++i) EXPECT_TRUE(reader.take(wait_limit));
    EXPECT_TRUE(fires(notifier, 0s));
    notifier.rearm();
  }
  ends.writer.close();
  EXPECT_TRUE(fires(notifier));
  EXPECT_EQ(reader.take(wait_limit).status, Status::ended);
}

TEST_P(Notifiers, a_count_that_the_ring_cannot_hold_fires_when_it_is_full) {
  const Ends slots;
  const Notifier of_slots = slots.run.reader<i32>("out").notify({.count = 1000});
  slots.push(8);
  EXPECT_TRUE(fires(of_slots));

  const Ends queue({"peaks"}, 60'000);
  const Notifier of_queue = queue.run.reader<Peak>("out").notify({.count = 1000});
  while (queue.writer.push(queue.samples, {}, 100ms) == Status::ok) {
  }
  EXPECT_TRUE(fires(of_queue));
}

TEST_P(Notifiers, a_descriptor_fires_once_enough_slots_are_free) {
  const Ends ends;
  while (ends.writer.push(ends.samples, {}, 200ms) == Status::ok) {
  }
  const Notifier notifier = ends.writer.notify({.count = 5});
  EXPECT_FALSE(fires(notifier, 10ms));
  for (u32 i = 0; i < 8; ++i) ASSERT_TRUE(ends.run.reader<i32>("out").take(wait_limit));
  ASSERT_TRUE(fires(notifier));
  for (u32 i = 0; i < 5; ++i) EXPECT_EQ(ends.writer.push(ends.samples, {}, 0s), Status::ok);
}

TEST_P(Notifiers, a_descriptor_fires_once_enough_buffers_are_back) {
  const headrace::Run run(with_user_buffers("host", 4, add_one), options());
  const Buffers buffers = run.buffers("in");
  const Notifier notifier = buffers.notify({.count = 2});
  ASSERT_EQ(buffers.submit({buffers.allocate(64), 4}), Status::ok);
  EXPECT_FALSE(fires(notifier, 10ms));
  ASSERT_EQ(buffers.submit({buffers.allocate(64), 4}), Status::ok);
  ASSERT_TRUE(fires(notifier));
  EXPECT_TRUE(buffers.reclaim(0s) && buffers.reclaim(0s));
}

TEST_P(Notifiers, a_callback_takes_a_whole_stream) {
  const Ends ends;
  const Reader<i32> reader = ends.run.reader<i32>("out");
  std::promise<u32> all;
  u32 taken = 0;
  const auto drain = [&] {
    Status status{};
    while ((status = reader.take(0s).status) == Status::ok) ++taken;
    if (status != Status::empty) all.set_value(taken);
    return status == Status::empty;
  };
  const Notifier notifier = reader.notify({.count = 4, .callback = drain});
  ends.push(501);
  ends.writer.close();
  std::future count = all.get_future();
  ASSERT_EQ(count.wait_for(wait_limit), std::future_status::ready);
  EXPECT_EQ(count.get(), 501);
}

TEST_P(Notifiers, a_callback_that_throws_fails_the_run) {
  Ends ends;
  const Notifier notifier = ends.writer.notify({.callback = []() -> bool { throw Error("no"); }});
  ASSERT_TRUE(ends.run.wait(wait_limit));
  EXPECT_THROW(ends.run.stop(), Error);
}

HEADRACE_ON_EVERY_BACKEND(Notifiers);

u32 threads_held_to(u32 core) {
  u32 count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    cpu_set_t cores;
    if (sched_getaffinity(std::stoi(task.path().filename()), sizeof cores, &cores) != 0) continue;
    count += CPU_COUNT(&cores) == 1 && CPU_ISSET(core, &cores) ? 1 : 0;
  }
  return count;
}

TEST(Pinning, threads_keep_to_the_cores_given_and_a_missing_core_is_refused) {
  if (detail::usable_cores() < 2) GTEST_SKIP() << "every thread is on the one core";
  const u32 core = sched_getcpu();
  const Pipeline pipeline = row("int32", 4, {add_one});
  const headrace::Run run(pipeline, {.backend = Backend::cpu, .budget = 1, .cores = {core}});
  ASSERT_EQ(run.writer<i32>("in").push(std::vector<i32>(4)), Status::ok);
  ASSERT_TRUE(run.reader<i32>("out").take(wait_limit));
  EXPECT_EQ(threads_held_to(core), 1);
  std::jthread([&] {
    pin_thread(core);
    EXPECT_EQ(threads_held_to(core), 2);
  }).join();
  EXPECT_THROW(pin_thread(100'000), InputError);
  EXPECT_THROW(headrace::Run(pipeline, {.cores = {100'000}}), InputError);
}

}  // namespace
}  // namespace headrace::test
