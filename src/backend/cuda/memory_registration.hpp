// Makes a user's buffers readable by a GPU's teams.
#pragma once

#include "backend/cuda/gpu.hpp"
#include "backend/memory_registration.hpp"

namespace headrace::detail {

// For buffers in the GPU's memory if `on_device`, and otherwise in the host's.
std::shared_ptr<const MemoryRegistration> make_registration(Gpu& gpu, bool on_device);

}  // namespace headrace::detail
