// The flags and the first error that all threads of a run share.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <headrace/detail/platform/atomics.hpp>
#include <mutex>
#include <string>
#include <utility>

#include "base/owner_process.hpp"

namespace headrace::detail {

// How long a thread may take to finish its current work, once it has been told to stop.
inline constexpr std::chrono::seconds stop_grace{5};

// The error message for a thread that has taken longer.
inline std::string still_busy(const std::string& what) {
  return what + ": still busy " + std::to_string(stop_grace.count()) + " s after the stop";
}

inline std::string text_of(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const std::exception& thrown) {
  return thrown.what();
} catch (...) {
  return "an exception of the program's own";
}

// How far a run has come toward its end. Each flag is set once, so the hot path reads them from
// its own cache.
class alignas(line_bytes) RunState {
 public:
  std::atomic<bool> stopping = false;  // no more records are taken
  std::atomic<bool> faulted = false;   // a stage or a peer has failed; earlier records go on
  std::atomic<bool> idled = false;     // that fault is a silent source, which has all its answers
  std::atomic<bool> halted = false;    // the teams answer no more
  std::atomic<bool> failed = false;
  const OwnerProcess owner_process;

  // Keeps the first error, for `Run::stop` to throw. The records before it are still answered.
  void report(std::exception_ptr error) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = std::move(error);
  }

  // The same for a side branch's error, which gives way to one of the run's own.
  void report_aside(std::exception_ptr error) {
    const std::scoped_lock lock(mutex_);
    if (!side_error_) side_error_ = std::move(error);
  }

  // Keeps the first error too, and also marks the run as failed: nothing can go on.
  void fail(std::exception_ptr error) {
    report(std::move(error));
    failed = true;
  }

  void rethrow() const {
    const std::scoped_lock lock(mutex_);
    if (error_) std::rethrow_exception(error_);
    if (side_error_) std::rethrow_exception(side_error_);
  }

  // The error's text, or nothing.
  std::string reason() const {
    const std::scoped_lock lock(mutex_);
    return error_ || side_error_ ? text_of(error_ ? error_ : side_error_) : "";
  }

 private:
  mutable std::mutex mutex_;
  std::exception_ptr error_;
  std::exception_ptr side_error_;
};

}  // namespace headrace::detail
