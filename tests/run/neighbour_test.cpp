// Tests a run beside other users of its GPU, and under unusual settings of the driver.
#include <future>
#include <headrace/resident.hpp>
#include <thread>

#include "foreign_calls.hpp"
#include "support/child.hpp"
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

// Each of these waits for the kernels that are running.
void make_every_blocking_call() {
  void* const none = nullptr;
  constexpr u64 bytes = 1 << 20;
  enter_primary_context();

  void* module = nullptr;
  void* kernel = nullptr;
  cuda("cuModuleLoadData", &module,
       ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }");
  cuda("cuModuleGetFunction", &kernel, module, "nothing");
  cuda("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, none, none, none);
  cuda("cuCtxSynchronize");
  cuda("cuModuleUnload", module);

  void* memory = nullptr;
  cuda("cuMemAlloc_v2", &memory, bytes);
  cuda("cuMemFree_v2", memory);
  cuda("cuMemAllocHost_v2", &memory, bytes);
  cuda("cuMemFreeHost", memory);
  std::vector<u8> own(bytes);
  cuda("cuMemHostRegister_v2", own.data(), bytes, 0);
  cuda("cuMemHostUnregister", own.data());
}

class Neighbours : public OnEveryBackend {
 protected:
  static Pipeline adder(const Settings& placement = {}) {
    return chain(words(8), "add", placement);
  }

  static void expect_two_runs_to_answer_and_change(Duration lease) {
    RunOptions chosen = options();
    chosen.lease = lease;
    std::array<Stream, 2> streams{{{adder(), chosen}, {adder(), chosen}}};
    for (u32 round = 0; round < 4; ++round) {
      for (const Stream& stream : streams) {
        stream.run.set("stage", {{"amount", round}});
        EXPECT_EQ(stream.answer(Words(8, 5)), Words(8, 5 + round));
      }
    }
    for (Stream& stream : streams) EXPECT_NO_THROW(stream.run.stop());
  }

  static void expect_runs_under(const char* variable) {
    in_child(
        [] {
          expect_two_runs_to_answer_and_change(20ms);
          expect_two_runs_to_answer_and_change(forever);
        },
        variable);
  }
};
constexpr std::array cuda_target{Target{Backend::cuda}};
HEADRACE_ON(cuda_target, Neighbours);

TEST_P(Neighbours, every_blocking_call_of_another_thread_returns_and_spoils_no_result) {
  in_child([] {
    Stream stream(adder(), options());
    const std::future<void> calls = std::async(std::launch::async, make_every_blocking_call);
    for (u32 n = 0; calls.wait_for(0s) != std::future_status::ready; ++n) {
      ASSERT_EQ(stream.answer(Words(8, n)), Words(8, n + 1));
    }
    EXPECT_NO_THROW(stream.run.stop());
  });
}

TEST_P(Neighbours, a_stop_frees_the_calls_that_an_endless_lease_holds_up) {
  in_child([] {
    Stream stream(adder(), {.backend = Backend::cuda, .lease = forever});
    const std::future<void> calls = std::async(std::launch::async, make_every_blocking_call);
    calls.wait_for(200ms);
    EXPECT_EQ(stream.answer(Words(8, 1)), Words(8, 2));
    EXPECT_NO_THROW(stream.run.stop());
    calls.wait();
  });
}

TEST_P(Neighbours, two_runs_answer_side_by_side) { expect_runs_under(nullptr); }
TEST_P(Neighbours, launches_may_block) { expect_runs_under("CUDA_LAUNCH_BLOCKING"); }
TEST_P(Neighbours, streams_may_share_one_queue) {
  expect_runs_under("CUDA_DEVICE_MAX_CONNECTIONS");
}

TEST_P(Neighbours, under_a_display_watchdog_even_an_endless_lease_is_handed_over) {
  in_child(
      [] {
        const Stream stream(adder(), {.backend = Backend::cuda, .lease = forever});
        while (stream.run.counters().leases < 3) std::this_thread::sleep_for(1ms);
        EXPECT_TRUE(stream.pump_through_add(100, 8));
      },
      "HEADRACE_DISPLAY_WATCHDOG");
}

TEST_P(Neighbours, a_run_that_does_not_fit_beside_another_is_refused_until_that_stops) {
  const u32 most = Resident({Backend::cuda}).processors() * 2 / 3;
  const Pipeline large = adder({{"replicas", most}});
  const RunOptions greedy{.backend = Backend::cuda, .budget = most + 1};
  Stream first(large, greedy);
  EXPECT_THAT([&] { headrace::Run(large, greedy); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("`budget`")));
  EXPECT_TRUE(first.pump_through_add(100, 8));
  first.run.stop();
  EXPECT_TRUE(Stream(large, greedy).pump_through_add(100, 8));
}

}  // namespace
}  // namespace headrace::test
