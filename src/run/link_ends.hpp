// The sources and sinks of a run that stand for other processes.
#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "run/link_interface.hpp"
#include "run/record_accounting.hpp"

namespace headrace::detail {

// Has each long record that only the run's own GPU reads arrive in that GPU's memory.
void receive_on_gpu(Network& network, u32 device);

// With its pool, if it is to have one.
LinkEnds::Entrance link_entrance(Rig& rig, u32 role, std::shared_ptr<SourceEnd> end,
                                 const Executor& executor);

// Tells the links how much of each stream that comes in is answered.
void tell_answers(const Plan& plan, const Accounts& accounts, Links& links);

}  // namespace headrace::detail
