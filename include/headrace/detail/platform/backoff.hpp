// What a waiting thread does between two polls, and the clock on both processors.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

#ifndef __CUDACC_RTC__
#include <sched.h>

#include <ctime>
#endif

namespace headrace::detail {

HEADRACE_FN u64 now_ns() {
#ifdef __CUDA_ARCH__
  u64 ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
#else
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * u64{1'000'000'000} + now.tv_nsec;
#endif
}

// A GPU thread polls again at once. A CPU thread spins, then yields, then sleeps: pure spinning
// costs a whole time slice for each hand-over once threads outnumber cores.
class Backoff {
 public:
  HEADRACE_FN explicit Backoff(u32 spins) : spins_(spins) {}

  HEADRACE_FN void pause() {
#ifndef __CUDA_ARCH__
    constexpr u32 yields = 2000;
    if (pauses_ < spins_) {
      relax();
    } else if (pauses_ - spins_ < yields) {
      sched_yield();
    } else {
      const timespec nap{0, 50'000};
      nanosleep(&nap, nullptr);
      return;
    }
    ++pauses_;
#endif
  }

 private:
#ifndef __CUDA_ARCH__
  static void relax() {
#ifdef __x86_64__
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
#endif

  u32 spins_;
  u32 pauses_ = 0;
};

}  // namespace headrace::detail
