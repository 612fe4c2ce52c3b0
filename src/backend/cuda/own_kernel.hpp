// A kernel that the user's nvcc has compiled.
#pragma once

#include "backend/cuda/launch_chain.hpp"

namespace headrace::detail {

// Throws `InputError` unless all its blocks can be on the card at once.
std::shared_ptr<LaunchChain> own_kernel(Gpu& gpu, std::shared_ptr<CUstream_st> stream,
                                        OwnKernelSetup setup, Duration term);

}  // namespace headrace::detail
