// The host's end of what stages log. The protocol is in detail/stage/context.hpp.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "backend/plan_layout.hpp"

namespace headrace::detail {

// Hands each new line to `log`. For one thread.
void read_lines(const PlanLayout& layout, const std::function<void(const std::string&)>& log);

// The message of a stage that has failed, if one that writes to this log has.
std::optional<std::string> read_failure(const Plan& plan, const StageLog& stage_log);

}  // namespace headrace::detail
