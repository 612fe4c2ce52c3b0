// Memory that a block has to itself: shared memory on the GPU, and a thread's own on the CPU.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

// The same bytes at each call with the same `Owner`.
template <class Owner, u32 Bytes, u32 Alignment>
HEADRACE_FN u8* block_memory() {
#ifdef __CUDA_ARCH__
  __shared__ alignas(Alignment) u8 memory[Bytes];
#else
  alignas(Alignment) thread_local u8 memory[Bytes];
#endif
  return memory;
}

}  // namespace headrace::detail
