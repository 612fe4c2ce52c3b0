// Prefetch hints, with which a CPU loads several cache lines at once. On a GPU they compile to
// nothing.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail {

inline constexpr u32 cpu_line_bytes = 64;

HEADRACE_FN void prefetch_to_read([[maybe_unused]] const void* address) {
#ifndef __CUDA_ARCH__
  __builtin_prefetch(address);
  // Without this, g++ drops every call of a function that does nothing but prefetch.
  asm volatile("");
#endif
}

HEADRACE_FN void prefetch_to_write([[maybe_unused]] const u64* word) {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  asm volatile("prefetchw %0" ::"m"(*word));
#elif !defined(__CUDA_ARCH__)
  __builtin_prefetch(word, 1);
  asm volatile("");
#endif
}

}  // namespace headrace::detail
