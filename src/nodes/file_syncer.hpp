// Flushes a sink's files to the disk in the background.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/background_thread.hpp"

namespace headrace::detail {

// Syncs files as they grow. A sync takes milliseconds or more, so it has a thread of its own.
class FileSyncer {
 public:
  // The paths are absolute. With none, it does nothing.
  explicit FileSyncer(const std::vector<std::string>& paths);
  ~FileSyncer() { finish(); }

  void note_write() { state_->is_dirty.store(true, std::memory_order_release); }
  // The `errno` of a sync that failed, or 0.
  int error() const { return state_->error.load(std::memory_order_relaxed); }
  // Syncs once more. False if that sync has not finished after some seconds.
  bool finish();

 private:
  struct State {
    std::atomic<bool> is_dirty = true;
    std::atomic<int> error = 0;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::promise<void> finishing_;
  std::optional<BackgroundThread> thread_;
};

}  // namespace headrace::detail
