// A user's roles or steps on the CPU, with a thread for each block.
#pragma once

#include "backend/backend.hpp"

namespace headrace::detail {

// Returns once all are running. Throws `InputError`.
std::unique_ptr<Execution> start_own_threads(OwnKernelSetup setup, Duration term,
                                             const FailureHandler& fail);

}  // namespace headrace::detail
