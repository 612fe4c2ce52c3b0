// How a source waits for its stream's format. The run has not started then, so it has no watchdog.
#pragma once

#include <atomic>
#include <headrace/error.hpp>
#include <headrace/status.hpp>
#include <string>

#include "base/text.hpp"
#include "run/log.hpp"

namespace headrace::detail {

inline Error idle_error(const std::string& node, Duration idle_timeout) {
  return Error{node + ": no record came within the `idle_timeout` of " +
               seconds_text(idle_timeout)};
}

struct Startup {
  Log log = {};  // empty where a pipeline is only checked
  Duration idle_timeout = forever;
  const std::atomic<bool>* stopping = nullptr;

  bool is_check() const { return !log; }

  // Called often while a source has been silent since `since`. Throws `Error` to end the wait.
  void check_wait(const std::string& node, Clock::time_point since) const {
    if (stopping != nullptr && *stopping) throw Error(node + ": stopped before its first record");
    if (Clock::now() - since >= idle_timeout) throw idle_error(node, idle_timeout);
  }
};

}  // namespace headrace::detail
