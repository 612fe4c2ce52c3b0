// `Notifier`: a thread that polls a stream, and then signals an eventfd or calls a callback.
#include <sys/eventfd.h>

#include <condition_variable>
#include <headrace/error.hpp>
#include <headrace/notifier.hpp>
#include <mutex>

#include "base/background_thread.hpp"
#include "base/input_file.hpp"
#include "base/owner_process.hpp"
#include "base/text.hpp"
#include "run/run_state.hpp"

namespace headrace {
namespace detail {

// What a notifier shares with its thread.
class NotifierState {
 public:
  NotifierState(std::shared_ptr<Watchable> watched, NotifyOptions options)
      : watched_(std::move(watched)),
        options_(std::move(options)),
        event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (event_.number() < 0) {
      throw Error("cannot make a notifier: " + last_error());
    }
    if (options_.count == 0 || options_.interval <= Duration::zero()) {
      throw InputError("a notifier's `count` and `interval` must be above 0");
    }
  }

  int descriptor() const { return event_.number(); }

  void run() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      if (fire_if_ready() && options_.callback) call(lock);
      if (armed_) {
        changed_.wait_until(lock, deadline_after(options_.interval), [&] { return stopping_; });
      } else {
        changed_.wait(lock, [&] { return stopping_ || armed_; });
      }
    }
  }

  void rearm() {
    const std::scoped_lock lock(mutex_);
    eventfd_t ignored = 0;
    eventfd_read(descriptor(), &ignored);
    armed_ = true;
    if (options_.callback || !fire_if_ready()) changed_.notify_one();
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }

 private:
  bool fire_if_ready() {
    if (!armed_ || !watched_->has(options_.count)) return false;
    armed_ = false;
    if (!options_.callback) eventfd_write(descriptor(), 1);
    return true;
  }

  void call(std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    bool again = false;
    try {
      again = options_.callback();
    } catch (...) {
      watched_->fail(std::current_exception());
    }
    lock.lock();
    armed_ |= again;
  }

  std::shared_ptr<Watchable> watched_;
  NotifyOptions options_;
  Descriptor event_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool armed_ = true;
  bool stopping_ = false;
};

}  // namespace detail

using namespace detail;

class Notifier::PollingThread {
 public:
  explicit PollingThread(std::shared_ptr<NotifierState> shared)
      : state(std::move(shared)), thread_("headrace-notify", [own = state] { own->run(); }) {}
  PollingThread(const PollingThread&) = delete;
  PollingThread& operator=(const PollingThread&) = delete;

  ~PollingThread() {
    state->stop();
    if (!thread_.is_current()) thread_.join_until(deadline_after(stop_grace));
  }

  const std::shared_ptr<NotifierState> state;

 private:
  BackgroundThread thread_;
};

Notifier::Notifier(std::shared_ptr<Watchable> watched, NotifyOptions options)
    : polling_thread_(make_for_this_process<PollingThread>(
          std::make_shared<NotifierState>(std::move(watched), std::move(options)))) {}

int Notifier::descriptor() const { return polling_thread_->state->descriptor(); }
void Notifier::rearm() const { polling_thread_->state->rearm(); }

}  // namespace headrace
