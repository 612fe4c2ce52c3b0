// Tests stages that never return or that fault, and processes that fork or exit beside a run.
#include <sys/wait.h>

#include <headrace/remote_run.hpp>
#include <thread>

#include "support/child.hpp"
#include "support/word_stream/stages.hpp"
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

class Faults : public OnEveryBackend {
 protected:
  // The stages before and after the faulty one also have records that they have not answered.
  static Pipeline around_faulty_stage(const Settings& placement = {}, const Settings& sink = {}) {
    Pipeline pipeline;
    Port last = pipeline.add("in", "input", words(4)).out;
    for (const Node& node :
         {pipeline.add("before", "add"), pipeline.add("culprit", "Faulty", placement),
          pipeline.add("after", "add"), pipeline.add("out", "output", sink)}) {
      pipeline.connect(std::exchange(last, node.out), node.in, {.depth = 8});
    }
    return pipeline;
  }

  static RunOptions with_short_timeout(Duration lease) {
    RunOptions chosen = options();
    chosen.lease = lease;
    chosen.fuse = false;
    chosen.stall_timeout = 1s;
    if (chosen.backend == Backend::opencl) chosen.budget = 1;
    return chosen;
  }

  // Three results are finished, and then five records meet the fault or wait behind it.
  static void trigger_fault(const Stream& stream, u32 how) {
    for (u32 n = 0; n < 3; ++n) ASSERT_EQ(stream.writer.push(Words(4, n)), Status::ok);
    while (stream.run.counters().answered < 3) std::this_thread::sleep_for(1ms);
    for (u32 n = 0; n < 5; ++n) std::ignore = stream.writer.push(Words(4, how - 1));
  }

  template <class Matcher>
  static void expect_failure(Stream& stream, const Matcher& message) {
    EXPECT_THAT([&] { stream.run.stop(); },
                ThrowsMessage<Error>(AllOf(message, HasSubstr("restart"))));
    for (u32 n = 0; n < 3; ++n) EXPECT_EQ(stream.take_values(), Words(4, n + 2));
    EXPECT_EQ(stream.reader.take(wait_limit).status, Status::failed);
    const Counters counters = stream.run.counters();
    EXPECT_EQ(counters.answered, 3);
    EXPECT_GT(counters.lost, 0);
    EXPECT_EQ(counters.records, 3 + counters.lost);
  }

  // Nothing waits for a kernel that is gone.
  static void expect_gpu_to_be_lost() {
    EXPECT_THAT([] { headrace::Run(chain(words(4), "add"), options()); },
                ThrowsMessage<Error>(HasSubstr("must be restarted")));
  }

  static void expect_endless_loop_to_be_named(Duration lease, const Settings& placement = {}) {
    Stream stream(around_faulty_stage(placement), with_short_timeout(lease));
    trigger_fault(stream, Faulty::loop);
    ASSERT_TRUE(stream.run.wait(wait_limit));
    expect_failure(stream,
                   StartsWith("culprit: has been in one record of \"before -> culprit\" for 1 s; "
                              "after waits for a record in \"culprit -> after\""));
  }
};
HEADRACE_ON(all_targets, Faults);

TEST_P(Faults, a_stage_that_loops_for_ever_is_named_and_finished_results_are_kept) {
  in_child([] {
    expect_endless_loop_to_be_named(20ms);
    if (on_gpu()) expect_gpu_to_be_lost();
  });
}

TEST_P(Faults, one_member_that_loops_is_found_under_an_endless_lease) {
  in_child([] { expect_endless_loop_to_be_named(forever, {{"team_size", 2}}); });
}

TEST_P(Faults, a_stop_names_a_stage_that_does_not_leave) {
  in_child([] {
    Stream stream(around_faulty_stage(), with_short_timeout(20ms));
    trigger_fault(stream, Faulty::loop);
    expect_failure(stream, StartsWith("culprit: has been in one record"));
  });
}

TEST_P(Faults, a_bad_address_on_the_gpu_is_named_and_finished_results_are_kept) {
  if (!on_gpu()) GTEST_SKIP() << "optional: elsewhere it ends the process";
  in_child([] {
    Stream stream(around_faulty_stage(), with_short_timeout(forever));
    trigger_fault(stream, Faulty::stray);
    ASSERT_TRUE(stream.run.wait(wait_limit));
    expect_failure(stream, AllOf(HasSubstr("culprit"), HasSubstr("a kernel has faulted")));
    expect_gpu_to_be_lost();
  });
}

TEST_P(Faults, park_follows_the_finished_results_although_the_kernel_is_dead) {
  in_child([] {
    Stream stream(around_faulty_stage({}, {{"park", 77}}), with_short_timeout(20ms));
    trigger_fault(stream, on_gpu() ? Faulty::stray : Faulty::loop);
    for (u32 n = 0; n < 3; ++n) EXPECT_EQ(stream.take_values(), Words(4, n + 2));
    EXPECT_EQ(stream.take_values(), Words(4, 77));
    EXPECT_EQ(stream.reader.take(wait_limit).status, Status::failed);
    EXPECT_THROW(stream.run.stop(), Error);
  });
}

TEST_P(Faults, a_sound_run_names_the_other_whose_stage_took_the_gpu_down) {
  if (!on_gpu()) GTEST_SKIP() << "optional: elsewhere it ends the process";
  for (const u32 how : {Faulty::stray, Faulty::loop}) {
    in_child([how] {
      Stream sound(chain(words(4), "add"), options());
      Stream stream(around_faulty_stage(), with_short_timeout(20ms));
      trigger_fault(stream, how);
      while (sound.writer.push(Words(4)) == Status::ok && sound.reader.take(wait_limit)) {
      }
      EXPECT_THAT([&] { sound.run.stop(); },
                  ThrowsMessage<Error>(StartsWith("culprit of another run: ")));
      expect_failure(stream, AllOf(StartsWith("culprit: "),
                                   HasSubstr(how == Faulty::stray ? "indices" : "one record")));
    });
  }
}

// One warp or thread needs many seconds for this record.
TEST_P(Faults, a_stop_names_a_slow_built_in_stage_and_the_gpu_survives) {
  if (options().backend == Backend::opencl) GTEST_SKIP() << "optional: it has no such stage";
  in_child([] {
    constexpr u32 size = 1 << 20;
    const std::vector<double> taps(on_gpu() ? 1 << 14 : size, 1);
    RunOptions chosen = options();
    chosen.stall_timeout = 200ms;
    chosen.log = [](const std::string& /*line*/) {};
    headrace::Run run(chain({{"dtype", "float32"}, {"shape", size}}, "fir",
                            {{"taps", 1}, {"team", "warp"}, {"team_size", 1}, {"replicas", 1}},
                            {.depth = 2}, {.depth = 2}),
                      chosen);
    // From the start, so many taps would go through the Fourier transform.
    run.set("stage", {{"taps", taps}});
    ASSERT_EQ(run.writer<float>("in").push(std::vector<float>(size)), Status::ok);
    EXPECT_THAT([&] { run.stop(); },
                ThrowsMessage<Error>(AllOf(StartsWith("stage: "), HasSubstr("left to finish"))));
    EXPECT_EQ(run.counters().lost, 1);
    EXPECT_TRUE(Stream(chain(words(4), "add"), options()).pump_through_add(10, 4));
  });
}

TEST(LateStages, keep_their_buffers_until_the_stop_and_give_no_result_after_it) {
  if (is_sanitized()) GTEST_SKIP() << "it changes a buffer that is being read";
  headrace::Run run(chain(words(4, {{"buffers", "host"}}), "Faulty"),
                    {.backend = Backend::cpu, .stall_timeout = 200ms});
  const Buffers buffers = run.buffers("in");
  const std::span memory = buffers.allocate(16);
  volatile u32& first = *reinterpret_cast<u32*>(memory.data());
  first = Faulty::loop;
  ASSERT_EQ(buffers.submit({.memory = memory}), Status::ok);
  EXPECT_EQ(buffers.reclaim(wait_limit).status, Status::failed);
  EXPECT_THROW(run.stop(), Error);
  EXPECT_EQ(buffers.reclaim(0s).status, Status::ok);
  first = 7;
  std::this_thread::sleep_for(100ms);
  EXPECT_EQ(run.reader<u32>("out").take(0s).status, Status::failed);
  EXPECT_EQ(run.counters().lost, 1);
}

TEST_P(Faults, a_process_may_exit_in_mid_stream_without_a_stop) {
  in_child([] {
    static const Stream& stream = *new Stream(chain(words(1000), "add"), options());
    ASSERT_TRUE(stream.pump_through_add(100, 1000));
    for (u32 n = 0; n < 100; ++n) std::ignore = stream.writer.push(Words(1000), {}, 0ns);
    std::exit(0);
  });
}

TEST_P(Faults, a_forked_child_is_refused_the_run_and_leaves_it_alone) {
  in_child([] {
    RunOptions named = options();
    named.name = "forked-" + std::to_string(getpid());
    std::optional<Stream> stream(std::in_place, chain(words(1000), "add"), named);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      EXPECT_EQ(stream->writer.push(Words(1000)), Status::failed);
      EXPECT_EQ(stream->reader.take().status, Status::failed);
      stream->writer.close();
      EXPECT_THAT([&] { stream->run.stop(); }, ThrowsMessage<Error>(HasSubstr("fork")));
      stream.reset();
      if (options().backend != Backend::cpu) {
        EXPECT_THAT([] { headrace::Run(chain(words(4), "add"), options()); },
                    ThrowsMessage<Error>(HasSubstr("fork")));
      }
      _exit(failures_so_far());
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(stream->pump_through_add(100, 1000));
    EXPECT_EQ(RemoteRun(named.name).description(), stream->run.description());
    stream->run.stop();
  });
}

}  // namespace
}  // namespace headrace::test
