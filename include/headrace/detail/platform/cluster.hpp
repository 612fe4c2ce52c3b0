// Thread block clusters, whose blocks can store into each other's shared memory. They need compute
// capability 9.0 and, for `st.async`, CUDA 12.1. Elsewhere these calls trap, so a caller guards
// them with `if constexpr (gpu::has_clusters)`.
#pragma once

#include <headrace/detail/platform/gpu_intrinsics.hpp>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
#define HEADRACE_HAS_CLUSTERS true
#define HEADRACE_WITH_CLUSTERS(...) __VA_ARGS__
#else
#define HEADRACE_HAS_CLUSTERS false
#define HEADRACE_WITH_CLUSTERS(...) trap()
#endif

namespace headrace::detail::gpu {

inline constexpr bool has_clusters = HEADRACE_HAS_CLUSTERS;

// NVIDIA warns that later generations may be far slower at it.
#if HEADRACE_HAS_CLUSTERS && __CUDA_ARCH__ == 900
inline constexpr bool has_multicast = true;
#else
inline constexpr bool has_multicast = false;
#endif

// Whether this launch has clusters of more than one block. This one may be called anywhere.
HEADRACE_FN bool is_in_cluster() {
  u32 blocks = 1;
#if HEADRACE_HAS_CLUSTERS
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
#endif
  return blocks > 1;
}

// A barrier for all threads of the cluster that have not exited.
HEADRACE_FN void sync_cluster() {
  HEADRACE_WITH_CLUSTERS(
      asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" :: : "memory"));
}

// The calls below take an `mbarrier`: a word of shared memory that counts the bytes which other
// blocks have stored. One thread says how many to expect, and a phase ends once they have come.

// Other blocks may use the barrier after a `sync_cluster`.
HEADRACE_FN void init_mbarrier([[maybe_unused]] u64* barrier) {
  HEADRACE_WITH_CLUSTERS(
      asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(
          u32(__cvta_generic_to_shared(barrier))) : "memory"));
}

// The next two do nothing unless `is_wanted`. That is a predicate, since a branch around them
// would cost more than they do.

HEADRACE_FN void expect_bytes([[maybe_unused]] bool is_wanted, [[maybe_unused]] u64* barrier,
                              [[maybe_unused]] u32 bytes) {
  HEADRACE_WITH_CLUSTERS(
      asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0;"
                   "@p mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;}" ::"r"(
                       u32(__cvta_generic_to_shared(barrier))),
                   "r"(bytes), "r"(u32{is_wanted}) : "memory"));
}

// Waits until the phase of this parity is over.
HEADRACE_FN void await_phase([[maybe_unused]] bool is_wanted, [[maybe_unused]] u64* barrier,
                             [[maybe_unused]] u32 parity) {
  u32 is_over = 0;
  while (is_over == 0) {  // NOLINT(bugprone-infinite-loop): the PTX sets it
    HEADRACE_WITH_CLUSTERS(asm volatile(
        "{.reg .pred p, q; setp.ne.u32 p, %3, 0; setp.eq.u32 q, %3, 0;"
        "@p mbarrier.try_wait.parity.shared.b64 q, [%1], %2; selp.u32 %0, 1, 0, q;}" : "=r"(
            is_over) : "r"(u32(__cvta_generic_to_shared(barrier))),
        "r"(parity), "r"(u32{is_wanted}) : "memory"));
  }
}

// Stores 4, 8 or 16 bytes in a block of the cluster, at the place that `place` has in this block's
// shared memory, and counts them at that block's barrier.
template <class T>
HEADRACE_FN void send_to_block([[maybe_unused]] u32 block, [[maybe_unused]] const T* place, T value,
                               [[maybe_unused]] u64* barrier) {
  u32 words[4] = {};
  copy_memory(words, &value, sizeof value);
#define HEADRACE_SEND(kind, values)                                                           \
  HEADRACE_WITH_CLUSTERS(asm volatile(                                                        \
      "{.reg .u32 to, count;"                                                                 \
      "mapa.shared::cluster.u32 to, %1, %0; mapa.shared::cluster.u32 count, %2, %0;"          \
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes" kind " [to], " values      \
      ", [count];}" ::"r"(block),                                                             \
      "r"(u32(__cvta_generic_to_shared(place))), "r"(u32(__cvta_generic_to_shared(barrier))), \
      "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory"))
  // NOLINTBEGIN(bugprone-branch-clone): they differ on the GPU.
  if constexpr (sizeof value == 4) {
    HEADRACE_SEND(".b32", "%3");
  } else if constexpr (sizeof value == 8) {
    HEADRACE_SEND(".v2.b32", "{%3, %4}");
  } else {
    HEADRACE_SEND(".v4.b32", "{%3, %4, %5, %6}");
  }
  // NOLINTEND(bugprone-branch-clone)
#undef HEADRACE_SEND
}

// Reads whole vectors of global or host memory once, and stores them at `place` in each of the
// cluster's `blocks`, whose barriers count them. It goes past the caches of this multiprocessor.
HEADRACE_FN void multicast([[maybe_unused]] u32 blocks, [[maybe_unused]] void* place,
                           [[maybe_unused]] const void* from, [[maybe_unused]] u32 bytes,
                           [[maybe_unused]] u64* barrier) {
  HEADRACE_WITH_CLUSTERS(asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1], %2, [%3], %4;" ::"r"(u32(__cvta_generic_to_shared(place))),
      "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(u32(__cvta_generic_to_shared(barrier))),
      "h"(u16((1U << blocks) - 1)) : "memory"));
}

// The same for this block alone. The barrier expects these bytes besides those of `expect_bytes`,
// which must follow.
HEADRACE_FN void start_bulk_copy([[maybe_unused]] void* place, [[maybe_unused]] const void* from,
                                 [[maybe_unused]] u32 bytes, [[maybe_unused]] u64* barrier) {
  HEADRACE_WITH_CLUSTERS(asm volatile(
      "mbarrier.expect_tx.relaxed.cta.shared.b64 [%3], %2;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(u32(__cvta_generic_to_shared(place))),
      "l"(__cvta_generic_to_global(from)), "r"(bytes),
      "r"(u32(__cvta_generic_to_shared(barrier))) : "memory"));
}

}  // namespace headrace::detail::gpu

#undef HEADRACE_HAS_CLUSTERS
#undef HEADRACE_WITH_CLUSTERS
