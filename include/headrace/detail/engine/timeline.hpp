// Profiling marks: when each block reached each step of its newest records. Unless the kernel is
// compiled with HEADRACE_TIMELINE, the marks compile to nothing.
#pragma once

#include <headrace/detail/platform/backoff.hpp>
#include <headrace/detail/platform/gpu_intrinsics.hpp>

namespace headrace::detail {

enum class Moment : u8 { arrived, fetched, first_stage, all_stages, packed, sent };

struct Timeline {
  static constexpr u32 blocks = 256;
  static constexpr u32 records = 512;
  static constexpr u32 moments = u32(Moment::sent) + 1;

  struct Entry {
    u64 sequence;
    u64 ns[moments];
  };

  Entry entries[blocks][records];
};

#ifdef HEADRACE_TIMELINE
extern "C" {
__device__ Timeline headrace_timeline;
}

// The host reads the entries once the kernel has ended.
HEADRACE_FN void mark(Moment moment, u64 sequence) {
  if (gpu::thread_number() != 0 || gpu::block_number() >= Timeline::blocks) return;
  Timeline::Entry& entry =
      headrace_timeline.entries[gpu::block_number()][sequence % Timeline::records];
  entry.ns[u32(moment)] = now_ns();
  if (moment == Moment::sent) entry.sequence = sequence;
}
#else
HEADRACE_FN void mark(Moment /*moment*/, u64 /*sequence*/) {}
#endif

}  // namespace headrace::detail
