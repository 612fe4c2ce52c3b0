// Accounts for a record's time on the GPU, from the marks of detail/engine/timeline.hpp.
#pragma once

#include <headrace/detail/engine/timeline.hpp>
#include <string>

#include "plan/plan.hpp"

namespace headrace::detail {

inline constexpr const char* timeline_name = "headrace_timeline";

// Whether HEADRACE_TIMELINE is set.
bool wants_timeline();

// A table with a row for each role. Each moment has the median times of the role's first and last
// block to reach it, counted from the record's first arrival anywhere.
std::string timeline_text(const Plan& plan, u32 grid, const Timeline& timeline);

}  // namespace headrace::detail
