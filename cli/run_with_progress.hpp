// Runs a pipeline in the foreground, with signal handling, a progress line and a summary.
#pragma once

#include <atomic>
#include <headrace/headrace.hpp>
#include <string_view>

#include "commands.hpp"

namespace headrace::cli {

struct Presentation {
  std::string_view noun;  // what one result is called, such as "peak"
  bool to_stdout;         // whether results go there
  Names names;
  std::string report_path;  // empty for no report
};

// Such as "1 record" or "2 records".
std::string counted(std::uint64_t count, std::string_view noun);
// Such as "12.4 us", and "latency: p50 12.4 us, ...".
std::string time_text(Duration time);
std::string latency_text(const Latency& latency);

// From here on, Ctrl-C, SIGTERM or SIGHUP sets the flag and ends the process half a second later.
const std::atomic<bool>& catch_signals();
// Returns `exit`, or 128 plus the signal's number if one was caught.
Exit unless_signalled(Exit exit);

// Runs a pipeline to its end or to Ctrl-C, with progress on a terminal and a closing summary.
Exit run_and_watch(const Pipeline& pipeline, RunOptions options, const Presentation& style);

}  // namespace headrace::cli
