// Runs a `Session` on the link thread, which sends heartbeats whatever the rest of the run is
// doing.
#include "transport/ucx/open_links.hpp"

#include <headrace/detail/platform/backoff.hpp>
#include <headrace/error.hpp>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "base/background_thread.hpp"
#include "base/text.hpp"
#include "base/time_options.hpp"
#include "run/run_state.hpp"
#include "transport/ucx/session.hpp"

namespace headrace::detail {
namespace net {
namespace {

using namespace std::chrono_literals;

// How long a process that leaves waits for the others to acknowledge its `bye`.
constexpr Duration bye_timeout = 250ms;

// What the link thread shares with the run's other threads.
class LinkThreadState {
 public:
  LinkThreadState(const Partition& partition, const RunOptions& options)
      : session(partition, options.peer_timeout, options.log) {}

  // Calls `step` under the lock. The link thread holds that nearly always, so it pauses whenever it
  // sees that another thread is waiting.
  template <class Step>
  auto with_lock(Step step) {
    ++waiters_;
    const std::scoped_lock lock(mutex_);
    --waiters_;
    if (thrown_) std::rethrow_exception(thrown_);
    return step();
  }

  void run() noexcept {
    std::shared_ptr<void> on_gpu;
    try {
      for (Backoff backoff(0); !is_leaving;) {
        if (waiters_ != 0) std::this_thread::sleep_for(50us);
        std::unique_lock lock(mutex_);
        if (std::exchange(has_new_ends, false)) on_gpu = set_up_thread();
        if (wants_stop) session.ask_to_stop();
        if (session.progress()) {
          backoff = Backoff(session.ends().spins / 16);
        } else {
          lock.unlock();
          backoff.pause();
        }
      }
      leave_run();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      thrown_ = std::current_exception();
      if (session.ends().run_state) session.ends().run_state->fail(thrown_);
    }
    const std::scoped_lock lock(mutex_);
    session.close();
  }

  Session session;
  bool has_new_ends = false;
  std::string failure;  // written before `is_leaving` is set
  std::atomic<bool> is_leaving = false;
  std::atomic<bool> wants_stop = false;

 private:
  // Pins the link thread. If records are received into GPU memory, makes that GPU current for as
  // long as the result is held.
  std::shared_ptr<void> set_up_thread() const {
    if (session.ends().core) pin(*session.ends().core);
    for (const LinkEndpoints::IncomingEnd& incoming_end : session.ends().incoming_ends) {
      if (incoming_end.registration) return incoming_end.registration->make_current();
    }
    return {};
  }

  void leave_run() {
    const std::scoped_lock lock(mutex_);
    session.say_bye(failure);
    const Clock::time_point deadline = Clock::now() + bye_timeout;
    for (Backoff backoff(0); !session.is_alone() && Clock::now() < deadline;) {
      if (!session.progress()) backoff.pause();
    }
  }

  std::mutex mutex_;
  std::atomic<u32> waiters_ = 0;
  std::exception_ptr thrown_;
};

class UcxLinks final : public Links {
 public:
  UcxLinks(const Partition& partition, const RunOptions& options)
      : shared_(std::make_shared<LinkThreadState>(partition, options)),
        session_(shared_->session),
        thread_("headrace-link", [shared = shared_] { shared->run(); }) {}
  UcxLinks(const UcxLinks&) = delete;
  UcxLinks& operator=(const UcxLinks&) = delete;
  ~UcxLinks() override { UcxLinks::leave(""); }

  void await_others(Duration timeout, const Log& log) {
    const Clock::time_point deadline = deadline_after(timeout);
    Clock::time_point hint_due = Clock::now() + 1s;
    std::set<std::string> logged;
    std::string missing;
    while (
        !(missing = joined(shared_->with_lock([&] { return session_.missing(); }), ", ")).empty()) {
      const std::vector<std::string> hints = shared_->with_lock([&] { return session_.hints(); });
      if (Clock::now() >= deadline) {
        throw Error("no word from " + missing + " in " + seconds_text(timeout) +
                    (hints.empty() ? "; start each process, or raise `connect_timeout`"
                                   : "; " + joined(hints, "; ")));
      }
      for (const std::string& hint : hints) {
        if (logged.insert(hint).second) log(hint);
      }
      if (Clock::now() >= hint_due) {
        log("waiting for " + missing);
        hint_due = Clock::time_point::max();
      }
      std::this_thread::sleep_for(1ms);
    }
  }

  void announce(u32 link_stream, const Announcement& announcement) override {
    shared_->with_lock([&] { session_.announce(link_stream, announcement); });
  }

  Announcement await(u32 link_stream) override {
    return *poll_until([&] { return session_.announcement(link_stream); });
  }

  bool can_receive_on_gpu() override {
    return shared_->with_lock([&] { return session_.reaches_gpu(); });
  }

  void start(LinkEndpoints ends) override {
    versions_ = ends.versions;
    voter_.emplace("headrace-set",
                   [shared = shared_, versions = versions_, run_state = ends.run_state] {
                     shared->session.changes().serve(*versions, *run_state);
                   });
    shared_->with_lock([&] {
      session_.take_ends(std::move(ends));
      shared_->has_new_ends = true;
    });
    poll_until([&] { return session_.has_begun(); });
  }

  u64 set(const SettingsByNode& settings_by_node, Duration timeout) override {
    return session_.changes().set(*versions_, settings_by_node, timeout);
  }

  void note_answered(u32 link_stream, u64 count) override {
    session_.note_answered(link_stream, count);
  }
  u64 answered(u32 link_stream) const override { return session_.answered(link_stream); }
  bool are_done() const override { return session_.is_done(); }
  void ask_to_stop() noexcept override { shared_->wants_stop = true; }

  std::optional<std::string> leave(const std::string& failure) noexcept override {
    if (shared_->is_leaving) return {};
    shared_->failure = failure;
    shared_->is_leaving = true;
    const Clock::time_point deadline = deadline_after(stop_grace);
    if (!thread_.join_until(deadline)) return still_busy("UCX");
    if (voter_ && !voter_->join_until(deadline)) return still_busy("a change of parameters");
    return session_.remote_failure();
  }

 private:
  // Has no deadline: the others may take any time to set up, as long as they are alive.
  template <class Ask>
  std::invoke_result_t<Ask> poll_until(Ask ask) {
    for (;; std::this_thread::sleep_for(200us)) {
      if (auto answer = shared_->with_lock(ask)) return answer;
    }
  }

  std::shared_ptr<LinkThreadState> shared_;
  Session& session_;
  BackgroundThread thread_;
  std::shared_ptr<ParameterVersions> versions_;  // this and `voter_` are set by `start`
  std::optional<BackgroundThread> voter_;
};

}  // namespace
}  // namespace net

std::shared_ptr<Links> open_links(const Partition& partition, const RunOptions& options) {
  check_time_options(options);
  auto links = std::make_shared<net::UcxLinks>(partition, options);
  try {
    links->await_others(options.connect_timeout, options.log);
  } catch (const std::exception& error) {
    links->leave(error.what());
    throw;
  }
  return links;
}

}  // namespace headrace::detail
