// Compiles the `peaks` stage.
#include <headrace/stages/peaks/peaks.hpp>

#include "api/stages/built_in.hpp"

namespace headrace::detail {

NodeType peaks_type() {
  return with_use(
      RecordUse::trace,
      stage_type("peaks", built_in<Peaks>("headrace::Peaks", "headrace/stages/peaks/peaks.hpp")));
}

}  // namespace headrace::detail
