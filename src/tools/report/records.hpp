// The part of the report that shows a run's first records.
#pragma once

#include "run/running_plan.hpp"
#include "tools/report/markup.hpp"

namespace headrace::detail {

// A section for each source and sink, with the records that the run has kept. Peaks and centroids
// are marked on the records that they were found in.
Markup record_sections(const RunningPlan& running);

}  // namespace headrace::detail
