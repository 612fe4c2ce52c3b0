// Implements `StderrLog`: writes on a background thread, so that a stalled standard error holds up
// no run.
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <deque>
#include <headrace/stderr_log.hpp>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/background_thread.hpp"
#include "base/text.hpp"

namespace headrace {
namespace {

constexpr Duration stderr_timeout = std::chrono::milliseconds(100);
constexpr std::size_t max_backlog_bytes = std::size_t{1} << 20;

// Not through stdio: `exit` would wait for the lock that a stalled `fputs` holds.
void write_to_stderr(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN || errno == EINTR) {
      pollfd request{STDERR_FILENO, POLLOUT, 0};
      poll(&request, 1, -1);
    } else {
      return;
    }
  }
}

}  // namespace

// A thread runs `write_all` for as long as there are texts. The first stays until it is written.
struct StderrLog::PendingLines {
  void write_all() {
    std::unique_lock lock(mutex);
    while (!texts.empty()) {
      const std::string_view text = texts.front();
      lock.unlock();
      write_to_stderr(text);
      lock.lock();
      bytes -= text.size();
      texts.pop_front();
      if (!texts.empty() || left_out == 0) continue;
      add("standard error was stalled, so lines are missing here: " +
          detail::number_text(std::exchange(left_out, 0)) + "\n");
    }
    emptied.notify_all();
  }

  void add(std::string text) { bytes += texts.emplace_back(std::move(text)).size(); }

  std::mutex mutex;
  std::condition_variable emptied;
  std::deque<std::string> texts;
  std::size_t bytes = 0;
  u64 left_out = 0;
};

StderrLog::StderrLog() : pending_(std::make_shared<PendingLines>()) {}

StderrLog::~StderrLog() { flush(stderr_timeout); }

void StderrLog::write(std::string text) const {
  std::unique_lock lock(pending_->mutex);
  if (pending_->left_out != 0 || pending_->bytes > max_backlog_bytes) {
    ++pending_->left_out;
    return;
  }
  if (!pending_->texts.empty()) return pending_->add(std::move(text));
  detail::BackgroundThread writer("headrace-stderr",
                                  [backlog = pending_] { backlog->write_all(); });
  pending_->add(std::move(text));
  lock.unlock();
  writer.join_until(detail::deadline_after(stderr_timeout));
}

bool StderrLog::flush(Duration timeout) const {
  std::unique_lock lock(pending_->mutex);
  return pending_->emptied.wait_until(lock, detail::deadline_after(timeout),
                                      [&] { return pending_->texts.empty(); });
}

}  // namespace headrace
