// A controller's first pass over a record, which looks for faults.
#pragma once

#include <headrace/stages/common/flags.hpp>

namespace headrace::detail {

// No product of an error and a gain within this overflows.
inline constexpr double largest_factor = 1e150;

// The flags that a record's errors earn, in all members. An infinity is as useless as NaN. This is
// a barrier.
template <class Team, class Sample>
HEADRACE_FN u32 flags_of_errors(Team team, In<Sample> in) {
  const auto is_doubtful = [=](Sample error) {
    if constexpr (is_same<Sample, double>) {
      return !all_of(-largest_factor < error, error < largest_factor);
    } else if constexpr (is_same<Sample, float>) {
      return error * 0 != 0;
    } else {
      return doubts_about(error, in.full_scale()) != 0;
    }
  };
  const u32 count = is_float<Sample> || in.full_scale() != 0 ? in.size() : 0;
  u32 found = 0;
  if (gpu_code && in.size() <= team.size()) {
    if (team.rank() < count) found = u32{is_doubtful(in[team.rank()])};
  } else {
    vectorised([=, &found] {
      constexpr u32 batch = gpu_code ? 8 : 1;
      const auto [first, limit, step] = team.indices(count);
      u32 own = 0;
      HEADRACE_ROLLED
      for (u32 at = first; at < limit; at += batch * step) {
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k)
          own |= u32{is_doubtful(at + k * step < limit ? in[at + k * step] : Sample{})};
      }
      found = own;
    });
  }
  constexpr u32 flag = is_float<Sample> ? RecordFlag::has_nan : RecordFlag::saturated;
  return team.any(found != 0) ? flag : 0;
}

}  // namespace headrace::detail
