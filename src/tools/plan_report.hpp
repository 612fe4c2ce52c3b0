// Describes a plan as text or for Graphviz, as `headrace check` prints it.
#pragma once

#include <headrace/pipeline.hpp>
#include <string>

#include "backend/backend_selection.hpp"

namespace headrace::detail {

// Compiles the plan's kernels, so it throws if a stage does not compile.
std::string report_plan(const Plan& plan, const Executors& executors, PlanFormat format);

}  // namespace headrace::detail
