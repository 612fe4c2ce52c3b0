#pragma once

#include "backend/cuda/gpu.hpp"
#include "backend/memory_registration.hpp"

namespace headrace::detail {

// For buffers in the card's own memory, or else in the host's.
std::shared_ptr<const MemoryRegistration> reach_of(Gpu& gpu, bool own_memory);

}  // namespace headrace::detail
