// Reads and writes of a word that other members of a team may be changing, in any memory that they
// share. Like the updates of stage_atomics.hpp, they order nothing else.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

HEADRACE_FN u32 read_relaxed(const u32& word) {
#ifdef __CUDA_ARCH__
  u32 value;
  asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(value) : "l"(&word) : "memory");
  return value;
#else
  return __atomic_load_n(&word, __ATOMIC_RELAXED);
#endif
}

HEADRACE_FN void write_relaxed(u32& word, u32 value) {
#ifdef __CUDA_ARCH__
  asm volatile("st.relaxed.gpu.u32 [%0], %1;" ::"l"(&word), "r"(value) : "memory");
#else
  __atomic_store_n(&word, value, __ATOMIC_RELAXED);
#endif
}

}  // namespace headrace::detail
