// The two ways out of the middle of a stage. The CPU throws, and the GPU ends threads.
#pragma once

#include <headrace/detail/platform/gpu_intrinsics.hpp>

namespace headrace::detail {

struct Stopped {};
struct ScratchOverrun {};

// Gives up the current work, after a stop.
HEADRACE_FN void abandon() {
#ifdef __CUDA_ARCH__
  gpu::exit_thread();
#else
  throw Stopped{};
#endif
}

// For a stage that takes more scratch memory than its `scratch_bytes` declared.
HEADRACE_FN void fail_on_scratch_overrun() {
#ifdef __CUDA_ARCH__
  gpu::trap();
#else
  throw ScratchOverrun{};
#endif
}

}  // namespace headrace::detail
