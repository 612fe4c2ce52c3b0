// The options of a run that are lengths of time. Each may be `forever`.
#pragma once

#include <array>
#include <headrace/error.hpp>
#include <headrace/options.hpp>
#include <string>

#include "base/text.hpp"

namespace headrace::detail {

struct TimeOption {
  const char* name;
  Duration RunOptions::* member;
  Duration least = Duration::min();

  // The end of the message for a value below `least`.
  std::string remedy() const {
    const auto us = std::chrono::floor<std::chrono::microseconds>(least).count();
    return "is too short; give " +
           (us % 1000 == 0 ? number_text(us / 1000) + "ms" : number_text(us) + "us") + " or more";
  }
};

inline constexpr std::array time_options{
    TimeOption{"lease", &RunOptions::lease, std::chrono::microseconds(100)},
    TimeOption{"deadline", &RunOptions::deadline},
    TimeOption{"connect_timeout", &RunOptions::connect_timeout},
    TimeOption{"peer_timeout", &RunOptions::peer_timeout, std::chrono::milliseconds(200)},
    TimeOption{"stall_timeout", &RunOptions::stall_timeout, std::chrono::milliseconds(200)},
    TimeOption{"idle_timeout", &RunOptions::idle_timeout, std::chrono::milliseconds(10)}};

// Throws `InputError` if one of the times is too short.
inline void check_time_options(const RunOptions& options) {
  for (const TimeOption& time : time_options) {
    if (options.*time.member >= time.least) continue;
    throw InputError(std::string("the `") + time.name + "` of " +
                     seconds_text(options.*time.member) + " " + time.remedy());
  }
}

}  // namespace headrace::detail
