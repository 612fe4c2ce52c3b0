// Joins this process to the others of a run, through UCX.
#pragma once

#include <headrace/options.hpp>
#include <memory>

#include "graph/partition.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// Returns once every other process has been reached. Throws `Error` or `InputError`.
std::shared_ptr<Links> open_links(const Partition& partition, const RunOptions& options);

}  // namespace headrace::detail
