// Brings the arrays in a node's settings from a GPU to the host, where stages check them.
#pragma once

#include <headrace/value.hpp>
#include <string>

#include "base/memory.hpp"

namespace headrace::detail {

// The settings with a copy of each array that lies on a GPU. `reader` is a run's memory, and
// without one each array's own GPU is opened. Throws `InputError`.
Settings on_host(const std::string& node, Settings settings, const TeamMemory* reader = nullptr,
                 const Allocator& allocate = allocate_array);

// The memory of the GPU that holds the address, or null if none does. Throws `CudaAbsent`.
std::shared_ptr<const TeamMemory> gpu_memory_at(const void* address);

// For `TeamMemory::problem_reading`.
inline constexpr const char* not_gpu_memory =
    "is not within one allocation of a GPU's memory; check its address and its size";

}  // namespace headrace::detail
