// Wakes a program that does not spin, through a file descriptor or a callback.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <headrace/status.hpp>
#include <memory>

namespace headrace {

struct NotifyOptions {
  // How many results, slots or buffers to wait for.
  std::uint32_t count = 1;
  // Runs on the notifier's thread, in place of the descriptor. Returning true arms it again.
  std::function<bool()> callback = {};
  // A GPU cannot interrupt the host, so the notifier's thread polls this often.
  Duration interval = std::chrono::microseconds(100);
};

namespace detail {

// What a `Notifier` polls: a reader, a writer or buffers. Any thread may call these.
class Watchable {
 public:
  virtual ~Watchable() = default;
  // Whether `count` results, slots or buffers are ready. Also true where no more will come until
  // some are taken, and once the stream is over.
  virtual bool has(std::uint32_t count) const noexcept = 0;
  virtual void fail(std::exception_ptr error) noexcept = 0;
};

}  // namespace detail

// Tells a program that does not spin when there is work for it. It fires once, and again only after
// `rearm`.
class Notifier {
 public:
  // Throws `Error` or `InputError`.
  Notifier(std::shared_ptr<detail::Watchable> watched, NotifyOptions options);
  Notifier(Notifier&& other) noexcept = default;
  Notifier& operator=(Notifier&& other) noexcept = default;
  // Waits up to 5 s for a callback that is running.
  ~Notifier() = default;

  // For `poll` or `epoll`: readable from the firing until `rearm`. Do not read or close it.
  int descriptor() const;
  void rearm() const;

 private:
  class PollingThread;
  std::shared_ptr<PollingThread> polling_thread_;
};

}  // namespace headrace
