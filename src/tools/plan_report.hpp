// A plan, for people.
#pragma once

#include <headrace/pipeline.hpp>
#include <string>

#include "backend/backend.hpp"

namespace headrace::detail {

// Compiles the plan, so it throws if a stage does not.
std::string report_plan(const Plan& plan, const Executors& executors, PlanFormat format);

}  // namespace headrace::detail
