// Tests the threads that share large copies: alone, under several callers, in a run, and after
// `fork`.
#include "base/copy_pool.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <headrace/copy.hpp>
#include <headrace/detail/platform/host_intrinsics.hpp>
#include <numeric>
#include <thread>

#include "base/cores.hpp"
#include "support/backends.hpp"

namespace headrace::test {
namespace {

using detail::ReservedCores;
using detail::copy_tuning::least_shared_bytes;
using detail::copy_tuning::least_waking_bytes;

// Gives the pool more threads than a small machine would.
class FiveCopyThreads {
 public:
  FiveCopyThreads() { choose("5"); }
  FiveCopyThreads(const FiveCopyThreads&) = delete;
  FiveCopyThreads& operator=(const FiveCopyThreads&) = delete;
  ~FiveCopyThreads() { choose(nullptr); }

 private:
  static void choose(const char* threads) {
    constexpr const char* variable = "HEADRACE_COPY_THREADS";
    threads != nullptr ? setenv(variable, threads, 1) : unsetenv(variable);
    const ReservedCores read_anew(0, {});
  }
};

std::vector<u32> words_from(u32 first, u64 count) {
  std::vector<u32> words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

// Whether both kinds of copy, to an odd address, move these bytes and no others.
bool copies_exactly(u64 bytes, u32 seed) {
  const std::vector<u32> words = words_from(seed << 24, bytes / 4 + 1);
  const auto* from = reinterpret_cast<const u8*>(words.data());
  std::vector<u8> expected(bytes + 2);
  std::copy_n(from, bytes, expected.data() + 1);
  std::vector<u8> plain(bytes + 2);
  std::vector<u8> streamed(bytes + 2);
  parallel_copy(std::as_bytes(std::span(from, bytes)), reinterpret_cast<std::byte*>(&plain[1]));
  detail::parallel_copy_streamed(&streamed[1], from, bytes);
  detail::fence_streamed_copies();
  return plain == expected && streamed == expected;
}

// Holds the caller in its piece until one of the pool's threads has called `look`.
template <class Look>
bool is_seen_by_a_helper(Look look) {
  const std::thread::id caller = std::this_thread::get_id();
  const Clock::time_point deadline = Clock::now() + wait_limit;
  std::atomic<bool> is_seen = false;
  detail::in_pieces(least_waking_bytes, [&](u64 /*first*/, u64 /*count*/) {
    if (std::this_thread::get_id() != caller && !is_seen.exchange(true)) look();
    while (!is_seen && Clock::now() < deadline) std::this_thread::yield();
  });
  return is_seen;
}

u32 pieces_in(u64 bytes) {
  std::atomic<u32> pieces = 0;
  detail::in_pieces(bytes, [&](u64 /*first*/, u64 /*count*/) { ++pieces; });
  return pieces;
}

TEST(CopyPool, copies_every_byte_of_any_length) {
  const FiveCopyThreads threads;
  for (const u64 bytes : {u64{0}, least_shared_bytes - 1, least_shared_bytes, u64{240'000},
                          least_waking_bytes + 1, u64{3'000'001}}) {
    EXPECT_TRUE(copies_exactly(bytes, 1)) << bytes;
  }
}

TEST(CopyPool, shares_only_large_work) {
  const FiveCopyThreads threads;
  EXPECT_EQ(pieces_in(least_shared_bytes - 1), 1);
  EXPECT_TRUE(is_seen_by_a_helper([] {}));
}

TEST(CopyPool, serves_several_callers_at_once) {
  const FiveCopyThreads threads;
  std::vector<std::future<bool>> callers;
  for (u32 caller = 0; caller < 4; ++caller) {
    callers.push_back(std::async(std::launch::async, [caller] {
      bool are_exact = true;
      for (u32 i = 0; i < 10; ++i) are_exact &= copies_exactly(140'001 * (i + 1), caller * 10 + i);
      return are_exact;
    }));
  }
  for (std::future<bool>& caller : callers) EXPECT_TRUE(caller.get());
}

TEST(CopyPool, takes_no_core_from_threads_that_spin) {
  const ReservedCores all(detail::usable_cores(), {});
  EXPECT_EQ(pieces_in(least_waking_bytes), 1);
}

TEST(CopyPool, stays_off_a_pinned_core_even_if_its_caller_is_there) {
  if (detail::usable_cores() < 2) GTEST_SKIP() << "optional: it needs two cores";
  const FiveCopyThreads threads;
  const auto core = u32(sched_getcpu());
  const ReservedCores reserved(1, {core});
  cpu_set_t cores{};
  const auto pinned_caller = [&] {
    return detail::pin(core) &&
           is_seen_by_a_helper([&] { sched_getaffinity(0, sizeof cores, &cores); });
  };
  ASSERT_TRUE(std::async(std::launch::async, pinned_caller).get());
  EXPECT_FALSE(CPU_ISSET(core, &cores));
  EXPECT_EQ(CPU_COUNT(&cores), detail::usable_cores() - 1);
}

TEST(CopyPool, works_in_a_child_that_was_forked_in_mid_copy) {
  if (is_sanitized()) GTEST_SKIP() << "optional: a sanitizer's child cannot start threads";
  const FiveCopyThreads threads;
  std::promise<void> copying;
  std::promise<void> forked;
  auto caller = std::async(std::launch::async, [&] {
    return is_seen_by_a_helper([&] {
      copying.set_value();
      forked.get_future().wait();
    });
  });
  copying.get_future().wait();
  const pid_t child = fork();
  if (child == 0) _exit(copies_exactly(3'000'001, 1) && is_seen_by_a_helper([] {}) ? 0 : 1);
  forked.set_value();
  EXPECT_TRUE(caller.get());
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

class SharedCopies : public OnEveryBackend {};

TEST_P(SharedCopies, records_of_two_writers_arrive_whole) {
  const FiveCopyThreads threads;
  constexpr u32 samples = 300'001;
  const auto send = [&](u32 seed) {
    const Pipeline pipeline = chain({{"dtype", "uint32"}, {"shape", samples}}, "add",
                                    {{"amount", 0}}, {.depth = 2}, {.depth = 2});
    RunOptions chosen = options();
    chosen.budget = 4;
    const headrace::Run run(pipeline, chosen);
    for (u32 i = 0; i < 6; ++i) {
      const std::vector<u32> record = words_from((seed + i) << 20, samples);
      ASSERT_EQ(run.writer<u32>("in").push(record, {}, wait_limit), Status::ok);
      ASSERT_TRUE(std::ranges::equal(run.reader<u32>("out").take(wait_limit).values, record));
    }
  };
  auto other = std::async(std::launch::async, send, 8);
  send(0);
  other.get();
}

HEADRACE_ON_EVERY_BACKEND(SharedCopies);

}  // namespace
}  // namespace headrace::test
