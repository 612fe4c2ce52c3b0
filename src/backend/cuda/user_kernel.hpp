// Launches a user's own kernel, which nvcc has compiled.
#pragma once

#include "backend/cuda/launch_chain.hpp"

namespace headrace::detail {

// Throws `InputError` unless all its blocks can be on the GPU at once.
std::shared_ptr<LaunchChain> user_kernel(Gpu& gpu, std::shared_ptr<CUstream_st> stream,
                                         UserKernelSetup setup, Duration lease_length);

}  // namespace headrace::detail
