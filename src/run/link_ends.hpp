// The sources and sinks of a run that stand for other processes.
#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "run/link_interface.hpp"
#include "run/record_accounting.hpp"

namespace headrace::detail {

// Has each long record that only the run's own GPU reads arrive in that GPU's memory.
void receive_on_gpu(CheckedGraph& checked, u32 device);

// With its pool, if it is to have one.
LinkEnds::Entrance link_entrance(PlanLayout& layout, u32 role, std::shared_ptr<SourceEnd> end,
                                 const Executor& executor);

// Tells the links how much of each stream that comes in is answered.
void tell_answers(const Plan& plan, const RecordAccounting& accounting, Links& links);

}  // namespace headrace::detail
