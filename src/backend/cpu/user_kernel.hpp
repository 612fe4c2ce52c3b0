// A user's roles or steps on the CPU, with a thread for each block.
#pragma once

#include "backend/executor.hpp"

namespace headrace::detail {

// Returns once all are running. Throws `InputError`.
std::unique_ptr<Execution> start_own_threads(UserKernelSetup setup, Duration lease_length,
                                             const FailureHandler& fail);

}  // namespace headrace::detail
