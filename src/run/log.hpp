// The function that a run's threads log their lines to.
#pragma once

#include <functional>
#include <string>

namespace headrace::detail {

using Log = std::function<void(const std::string& line)>;

// Wraps the user's log, or standard error if there is none, so that several threads may call it.
Log thread_safe_log(Log log);

}  // namespace headrace::detail
