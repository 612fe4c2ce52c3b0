// The CPU back end, which runs each unit of a team on a thread.
#pragma once

#include <map>

#include "backend/executor.hpp"

namespace headrace::detail {

inline constexpr u32 max_threads = 1024;

// By role and replica.
using Offloads = std::map<std::pair<u32, u32>, std::unique_ptr<Offload>>;

std::unique_ptr<Execution> prepare_threads(std::shared_ptr<PlanLayout> layout, Duration lease,
                                           const BranchFailureHandler& fail, CorePool& cores,
                                           Offloads offloads = {});

// `reason` says why no better back end was taken, if one was looked for.
std::unique_ptr<Executor> open_cpu(const RunOptions& options, std::string reason);

// The plan's threads on the CPU: those of stages, and one for each source and sink.
u32 spinning_threads(const Plan& plan);

// How often a wait should spin before it yields, given the plan's threads and `more` others; see
// `Backoff`.
u32 spins_among(const Plan& plan, u32 more = 0);
u32 spins_among(u64 threads);

}  // namespace headrace::detail
