// A run's HTML report.
#pragma once

#include <string>

#include "run/runner.hpp"

namespace headrace::detail {

// One HTML page that loads nothing and runs no script.
std::string report_page(const Runner& runner, const RunningPlan& running, const std::string& plan);

}  // namespace headrace::detail
