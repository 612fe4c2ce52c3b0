// Compiles the `peaks` stage.
#include <headrace/stages/peaks/continuous_peaks.hpp>

#include "api/stages/built_in.hpp"

namespace headrace::detail {
namespace {

FoundCode find_peaks_stage(const Graph::Vertex& vertex, const Format& input) {
  if (!is_one_continuous_signal(vertex, input)) {
    return code_in(built_in<Peaks>("headrace::Peaks", "headrace/stages/peaks/peaks.hpp"),
                   input.element);
  }
  if (vertex.settings.contains("ranges"))
    refuse(vertex.name, "`ranges` are parts of one record; leave them out with `continuous`");
  return code_in(built_in<ContinuousPeaks>("headrace::ContinuousPeaks",
                                           "headrace/stages/peaks/continuous_peaks.hpp"),
                 input.element);
}

}  // namespace

NodeType peaks_type() {
  return with_use(RecordUse::trace, type_by_format("peaks", find_peaks_stage));
}

}  // namespace headrace::detail
