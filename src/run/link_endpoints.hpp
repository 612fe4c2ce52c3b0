// Sets up the sources and sinks of a run that stand for other processes.
#pragma once

#include <memory>

#include "backend/executor.hpp"
#include "run/link_interface.hpp"
#include "run/record_accounting.hpp"

namespace headrace::detail {

// Makes long records from other processes arrive straight in GPU memory, where only the run's own
// GPU reads them.
void receive_on_gpu(CheckedGraph& checked, u32 device);

// Also allocates the pool in GPU memory, if `receive_on_gpu` has chosen this link.
LinkEndpoints::IncomingEnd make_incoming_end(PlanLayout& layout, u32 role,
                                             std::shared_ptr<SourceEndpoint> end,
                                             const Executor& executor);

// Tells the links how many records of each incoming stream are answered.
void report_answered_records(const Plan& plan, const RecordAccounting& accounting, Links& links);

}  // namespace headrace::detail
