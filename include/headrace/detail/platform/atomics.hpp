// Every load and store that synchronises. On the GPU, `Scope::gpu` orders blocks of one grid and
// `Scope::system` reaches across the bus; the CPU has only one scope.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail {

enum class Scope : u8 { gpu, system };

// Words with different writers, or different pollers, lie this far apart: one GPU cache line.
inline constexpr u32 line_bytes = 128;

struct alignas(line_bytes) PaddedWord {
  u64 value;
};

template <Scope scope>
HEADRACE_FN u64 load_acquire(const u64* word) {
#ifdef __CUDA_ARCH__
  u64 value;
  if constexpr (scope == Scope::system) {
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  } else {
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  }
  return value;
#else
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
#endif
}

template <Scope scope>
HEADRACE_FN u64 load_relaxed(const u64* word) {
#ifdef __CUDA_ARCH__
  u64 value;
  if constexpr (scope == Scope::system) {
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  } else {
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  }
  return value;
#else
  return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

template <Scope scope>
HEADRACE_FN void store_relaxed(u64* word, u64 value) {
#ifdef __CUDA_ARCH__
  if constexpr (scope == Scope::system) {
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
  } else {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
  }
#else
  __atomic_store_n(word, value, __ATOMIC_RELAXED);
#endif
}

// Tells the other side that the reads before it are over, and promises nothing about writes. The
// GPU needs no fence for that, which would cost a bus crossing: the values read have been used, and
// the team has met at a barrier since. On the CPU this is a release.
HEADRACE_FN void store_after_reads(u64* word, u64 value) {
#ifdef __CUDA_ARCH__
  store_relaxed<Scope::system>(word, value);
#else
  __atomic_store_n(word, value, __ATOMIC_RELEASE);
#endif
}

// For words in the grid's own memory: the bus carries no atomic arithmetic. Returns the old value.
HEADRACE_FN u64 add_release(u64* word, u64 amount) {
#ifdef __CUDA_ARCH__
  u64 old;
  asm volatile("atom.add.release.gpu.global.u64 %0, [%1], %2;"
               : "=l"(old)
               : "l"(word), "l"(amount)
               : "memory");
  return old;
#else
  return __atomic_fetch_add(word, amount, __ATOMIC_RELEASE);
#endif
}

// For a count in the grid's own memory that guards no data.
HEADRACE_FN void add_relaxed(u64* word, u64 amount) {
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(word), amount);
#else
  __atomic_fetch_add(word, amount, __ATOMIC_RELAXED);
#endif
}

// Adds 1 in the same way, to a count that may lie in shared memory.
HEADRACE_FN void increment_relaxed(u64& counter) {
#ifdef __CUDA_ARCH__
  // Shared memory adds only 32 bits at once.
  auto* halves = reinterpret_cast<u32*>(&counter);
  if (__isShared(halves)) {
    if (atomicAdd(halves, 1U) == ~0U) atomicAdd(halves + 1, 1U);
    return;
  }
#endif
  add_relaxed(&counter, 1);
}

// For words in the grid's own memory. True if the word held `expected`, and now holds `desired`.
HEADRACE_FN bool compare_and_swap(u64* word, u64 expected, u64 desired) {
#ifdef __CUDA_ARCH__
  return atomicCAS(reinterpret_cast<unsigned long long*>(word), expected, desired) == expected;
#else
  return __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
#endif
}

// On the GPU, makes the relaxed stores after it releases, and the relaxed loads before it acquires.
// The CPU has no use for it: see `store_after_fence` and `load_before_fence`.
HEADRACE_FN void fence([[maybe_unused]] Scope scope) {
#ifdef __CUDA_ARCH__
  if (scope == Scope::system) {
    asm volatile("fence.acq_rel.sys;" ::: "memory");
  } else {
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
  }
#endif
}

// A release on the CPU, where that is cheap. On the GPU it is one only after a `fence`.
HEADRACE_FN void store_after_fence(u64* word, u64 value) { store_after_reads(word, value); }

// An acquire on the CPU. On the GPU it is one only before a `fence`.
HEADRACE_FN u64 load_before_fence(const u64* word) {
  return gpu_code ? load_relaxed<Scope::system>(word) : load_acquire<Scope::system>(word);
}

HEADRACE_FN void store_release(u64* word, u64 value) {
  fence(Scope::system);
  store_after_fence(word, value);
}

// Sequentially consistent: a release that no later `load_in_order` of this thread overtakes.
HEADRACE_FN void store_in_order(u64* word, u64 value) {
#ifdef __CUDA_ARCH__
  store_release(word, value);
  asm volatile("fence.sc.sys;" ::: "memory");
#else
  __atomic_store_n(word, value, __ATOMIC_SEQ_CST);
#endif
}

HEADRACE_FN u64 load_in_order(const u64* word) {
#ifdef __CUDA_ARCH__
  return load_acquire<Scope::system>(word);
#else
  return __atomic_load_n(word, __ATOMIC_SEQ_CST);
#endif
}

}  // namespace headrace::detail
