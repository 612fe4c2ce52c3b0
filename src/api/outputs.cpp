// `overwrite_outputs` and `OutputLock`, for programs that manage a run's output files.
#include <algorithm>
#include <headrace/outputs.hpp>

#include "api/assemble.hpp"
#include "api/catalog.hpp"
#include "nodes/file_locks.hpp"

namespace headrace {

void overwrite_outputs(Pipeline& pipeline) {
  for (auto& vertex : detail::GraphAccess::of(pipeline).vertices) {
    const detail::NodeType& type = detail::node_type(vertex);
    if (type.open_sink &&
        std::ranges::count(type.info.parameters, "overwrite", &ParameterInfo::name) != 0) {
      vertex.settings.insert_or_assign("overwrite", true);
    }
  }
}

struct OutputLock::Core : detail::WriteLock {
  using WriteLock::WriteLock;
};

OutputLock::OutputLock(const std::string& subject, const std::string& path)
    : core_(std::make_unique<Core>(subject, path)) {}

OutputLock::~OutputLock() {
  if (core_->bytes() != 0) core_->keep_file(true);
}

}  // namespace headrace
