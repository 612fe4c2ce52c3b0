// Comes before users' headers in a kernel that has a `cuda_only` stage, and lets code that was
// written for a launch of its own run as a stage. Only NVRTC reads it.
//
// A `__global__` function becomes one that the stage calls. The real grid holds every role, and its
// blocks are as large as the largest needs, so CUDA's variables would mislead that code. They are
// made to describe the stage's team instead. The entry point spells its own two keywords as
// attributes.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

#ifdef __CUDACC_RTC__
__shared__ uint3 headrace_block_dim, headrace_block_idx, headrace_grid_dim;

namespace headrace::detail {

// `Threads` has the size of each role's blocks. A barrier must follow before any stage runs.
template <u32... Threads, class Layout>
HEADRACE_FN void place_block(const Layout* role_layout) {
  if (threadIdx.x != 0) return;
  const auto place_in = [](const Layout& role, u32 threads) {
    const u32 block = blockIdx.x - role.first_block;
    if (block >= role.teams() * role.units) return false;
    headrace_block_dim = {threads, 1, 1};
    headrace_block_idx = {block % role.units, 0, 0};
    headrace_grid_dim = {role.units, 1, 1};
    return true;
  };
  (place_in(*role_layout++, Threads) || ...);
}

}  // namespace headrace::detail

#define blockDim headrace_block_dim
#define blockIdx headrace_block_idx
#define gridDim headrace_grid_dim

#undef __global__
#undef __launch_bounds__
#define __global__ __device__
#define __launch_bounds__(...)
#endif
