// Runs a session on a thread of its own, which keeps the heartbeats whatever the run is doing.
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

// How long a process that leaves waits to hear that the others know.
constexpr Duration farewell_limit = 250ms;

// What the thread shares with the run.
class Office {
 public:
  Office(const Partition& partition, const RunOptions& options)
      : session(partition, options.peer_timeout, options.log) {}

  // The thread holds the lock nearly always, so it makes way for a visitor.
  template <class Step>
  auto visit(Step step) {
    ++visitors_;
    const std::scoped_lock lock(mutex_);
    --visitors_;
    if (thrown_) std::rethrow_exception(thrown_);
    return step();
  }

  void work() noexcept {
    std::shared_ptr<void> on_gpu;
    try {
      for (Backoff backoff(0); !is_leaving;) {
        if (visitors_ != 0) std::this_thread::sleep_for(50us);
        std::unique_lock lock(mutex_);
        if (std::exchange(has_new_ends, false)) on_gpu = settle_in();
        if (wants_stop) session.ask_to_stop();
        if (session.turn()) {
          backoff = Backoff(session.ends().spins / 16);
        } else {
          lock.unlock();
          backoff.pause();
        }
      }
      take_leave();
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
  std::string failure;  // set before the next
  std::atomic<bool> is_leaving = false;
  std::atomic<bool> wants_stop = false;

 private:
  std::shared_ptr<void> settle_in() const {
    if (session.ends().core) pin(*session.ends().core);
    for (const LinkEnds::Entrance& entrance : session.ends().entrances) {
      if (entrance.registration) return entrance.registration->enter();
    }
    return {};
  }

  void take_leave() {
    const std::scoped_lock lock(mutex_);
    session.say_bye(failure);
    const Clock::time_point deadline = Clock::now() + farewell_limit;
    for (Backoff backoff(0); !session.is_alone() && Clock::now() < deadline;) {
      if (!session.turn()) backoff.pause();
    }
  }

  std::mutex mutex_;
  std::atomic<u32> visitors_ = 0;
  std::exception_ptr thrown_;
};

class UcxLinks final : public Links {
 public:
  UcxLinks(const Partition& partition, const RunOptions& options)
      : office_(std::make_shared<Office>(partition, options)),
        session_(office_->session),
        thread_("headrace-link", [office = office_] { office->work(); }) {}
  UcxLinks(const UcxLinks&) = delete;
  UcxLinks& operator=(const UcxLinks&) = delete;
  ~UcxLinks() override { UcxLinks::leave(""); }

  void await_others(Duration timeout, const Log& log) {
    const Clock::time_point deadline = deadline_after(timeout);
    Clock::time_point hint_due = Clock::now() + 1s;
    std::set<std::string> told;
    std::string missing;
    while (!(missing = joined(office_->visit([&] { return session_.missing(); }), ", ")).empty()) {
      const std::vector<std::string> hints = office_->visit([&] { return session_.hints(); });
      if (Clock::now() >= deadline) {
        throw Error("no word from " + missing + " in " + seconds_text(timeout) +
                    (hints.empty() ? "; start each process, or raise `connect_timeout`"
                                   : "; " + joined(hints, "; ")));
      }
      for (const std::string& hint : hints) {
        if (told.insert(hint).second) log(hint);
      }
      if (Clock::now() >= hint_due) {
        log("waiting for " + missing);
        hint_due = Clock::time_point::max();
      }
      std::this_thread::sleep_for(1ms);
    }
  }

  void announce(u32 crossing, const Announcement& announcement) override {
    office_->visit([&] { session_.announce(crossing, announcement); });
  }

  Announcement await(u32 crossing) override {
    return *until([&] { return session_.announcement(crossing); });
  }

  bool reach_gpu() override {
    return office_->visit([&] { return session_.reaches_gpu(); });
  }

  void start(LinkEnds ends) override {
    versions_ = ends.versions;
    voter_.emplace("headrace-set",
                   [office = office_, versions = versions_, run_state = ends.run_state] {
                     office->session.changes().serve(*versions, *run_state);
                   });
    office_->visit([&] {
      session_.take_ends(std::move(ends));
      office_->has_new_ends = true;
    });
    until([&] { return session_.has_begun(); });
  }

  u64 set(const SettingsByNode& settings_by_node, Duration timeout) override {
    return session_.changes().set(*versions_, settings_by_node, timeout);
  }

  void note_answered(u32 crossing, u64 count) override { session_.note_answered(crossing, count); }
  u64 answered(u32 crossing) const override { return session_.answered(crossing); }
  bool are_done() const override { return session_.is_done(); }
  void ask_to_stop() noexcept override { office_->wants_stop = true; }

  std::optional<std::string> leave(const std::string& failure) noexcept override {
    if (office_->is_leaving) return {};
    office_->failure = failure;
    office_->is_leaving = true;
    const Clock::time_point deadline = deadline_after(stop_grace);
    if (!thread_.join_until(deadline)) return still_busy("UCX");
    if (voter_ && !voter_->join_until(deadline)) return still_busy("a change of parameters");
    return session_.verdict();
  }

 private:
  // The others may take any time to set up, as long as they are alive.
  template <class Ask>
  std::invoke_result_t<Ask> until(Ask ask) {
    for (;; std::this_thread::sleep_for(200us)) {
      if (auto answer = office_->visit(ask)) return answer;
    }
  }

  std::shared_ptr<Office> office_;
  Session& session_;
  BackgroundThread thread_;
  std::shared_ptr<ParameterVersions> versions_;  // these two from the start on
  std::optional<BackgroundThread> voter_;
};

}  // namespace
}  // namespace net

std::shared_ptr<Links> open_links(const Partition& partition, const RunOptions& options) {
  check_times(options);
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
