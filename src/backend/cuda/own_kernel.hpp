// A kernel that the user's nvcc has compiled.
#pragma once

#include "backend/cuda/launch_chain.hpp"

namespace headrace::detail {

// Throws `InputError` unless all its blocks can be on the card at once.
std::shared_ptr<Leases> own_kernel(Card& card, std::shared_ptr<CUstream_st> stream,
                                   Engagement engagement, Duration term);

}  // namespace headrace::detail
