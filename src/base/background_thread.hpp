// The owner of each thread that the library starts, and deadlines for joining it.
#pragma once

#include <pthread.h>

#include <csignal>
#include <future>
#include <headrace/status.hpp>
#include <optional>
#include <thread>
#include <utility>

#include "base/cores.hpp"

namespace headrace::detail {

// The thread blocks signals, so they reach the user's threads, and a write to a closed pipe is an
// ordinary error. It is never joined without a deadline and may outlive this object, so `work` must
// own all that it uses.
class BackgroundThread {
 public:
  // The thread is pinned to `core`, which the caller has checked to be usable.
  template <class Work>
  BackgroundThread(const char* name, Work work, std::optional<u32> core = {}) {
    std::promise<void> done;
    done_ = done.get_future();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
        &before, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
    thread_ = std::thread([name, core, work = std::move(work), done = std::move(done)]() mutable {
      pthread_setname_np(pthread_self(), name);
      if (core) pin(*core);
      work();
      done.set_value();
    });
  }

  BackgroundThread(BackgroundThread&&) = default;
  BackgroundThread& operator=(BackgroundThread&&) = delete;

  ~BackgroundThread() {
    if (thread_.joinable()) thread_.detach();
  }

  bool is_current() const { return thread_.get_id() == std::this_thread::get_id(); }

  // False if the thread is still running at the deadline.
  bool join_until(Clock::time_point deadline) {
    if (done_.wait_until(deadline) != std::future_status::ready) return false;
    if (thread_.joinable()) thread_.join();
    return true;
  }

 private:
  std::thread thread_;
  std::future<void> done_;
};

// `Clock::now() + timeout`, without overflow.
inline Clock::time_point deadline_after(Duration timeout) {
  constexpr Duration century = std::chrono::hours(24 * 365 * 100);
  return Clock::now() + std::min(timeout, century);
}

}  // namespace headrace::detail
