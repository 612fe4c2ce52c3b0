// The entry point of the OpenCL back end.
#pragma once

#include "backend/executor.hpp"

namespace headrace::detail {

// It replaces the CPU's executor: each role runs on a thread, which also feeds the device. Throws
// `BackendAbsent`.
std::unique_ptr<Executor> open_opencl(const RunOptions& options);

}  // namespace headrace::detail
