// Loads and copies that a team makes together. Its members see a copy after their next barrier.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/detail/platform/gpu_intrinsics.hpp>
#include <headrace/detail/platform/independent_loop.hpp>

namespace headrace::detail {

inline constexpr u32 vector_bytes = 16;

// Calls `use(i, load(i))` for this member's part of 0 to `count` - 1. A GPU's thread starts `Batch`
// loads before it uses the first, since one at a time leaves its memory nearly idle.
template <u32 Batch, class Team, class Index, class Load, class Use>
HEADRACE_FN void each_loaded(Team team, Index count, Load load, Use use) {
  if constexpr (gpu_code) {
    HEADRACE_ROLLED
    for (Index first = team.rank(); first < count; first += Batch * team.size()) {
      decltype(load(first)) held[Batch];
      HEADRACE_UNROLL
      for (u32 k = 0; k < Batch; ++k) {
        if (first + k * team.size() < count) held[k] = load(first + k * team.size());
      }
      HEADRACE_UNROLL
      for (u32 k = 0; k < Batch; ++k) {
        if (first + k * team.size() < count) use(first + k * team.size(), held[k]);
      }
    }
  } else {
    for (const u32 i : team.indices(count)) use(i, load(i));
  }
}

// Calls `store(i, compute(i))` for this member's part of 0 to `count` - 1, perhaps twice. A GPU
// computes a batch before it stores any, so that its elements overlap.
template <u32 Batch, class Team, class Compute, class Store>
HEADRACE_FN void update_each(Team team, u32 count, Compute compute, Store store) {
  const auto [first, limit, step] = team.indices(count);
  if constexpr (!gpu_code) {
    HEADRACE_INDEPENDENT
    for (u64 i = first; i < limit; ++i) store(i, compute(i));
  } else if (count <= step) {
    if (first < limit) store(first, compute(first));
  } else {
    HEADRACE_ROLLED
    for (u32 at = first; at < limit; at += Batch * step) {
      // Doing the first again costs less than a branch.
      const auto index = [at, step = step, limit = limit](u32 k) {
        return at + k * step < limit ? at + k * step : at;
      };
      decltype(compute(at)) results[Batch];
      HEADRACE_UNROLL
      for (u32 k = 0; k < Batch; ++k) results[k] = compute(index(k));
      HEADRACE_UNROLL
      for (u32 k = 0; k < Batch; ++k) store(index(k), results[k]);
    }
  }
}

// Copies `source(i)` to `to[i]`.
template <class Team, class T, class Index, class Source>
HEADRACE_FN void copy_each(Team team, T* to, Index count, Source source) {
  each_loaded<4>(team, count, source, [to](Index i, T value) { to[i] = value; });
}

template <class T, class Team>
HEADRACE_FN void copy_as(Team team, u8* to, const u8* from, u64 bytes) {
  using Index = typename Choose<sizeof(T) == vector_bytes, u32, u64>::Type;
  copy_each(team, reinterpret_cast<T*>(to), Index(divide_up<u64>(bytes, sizeof(T))),
            [from](Index i) { return reinterpret_cast<const T*>(from)[i]; });
}

template <class Team>
HEADRACE_FN void copy_bytes(Team team, u8* to, const u8* from, u64 bytes) {
  if constexpr (gpu_code) {
    const u64 alignment_bits = reinterpret_cast<u64>(to) | reinterpret_cast<u64>(from) | bytes;
    if (alignment_bits % sizeof(gpu::Vector4) == 0) {
      copy_as<gpu::Vector4>(team, to, from, bytes);
    } else if (alignment_bits % sizeof(u32) == 0) {
      copy_as<u32>(team, to, from, bytes);
    } else {
      copy_as<u8>(team, to, from, bytes);
    }
  } else {
    const u64 each = team.size() == 1 ? bytes : round_up<u64>(bytes / team.size() + 1, 64);
    const u64 first = lesser(team.rank() * each, bytes);
    // An output may have been made in place.
    if (first < bytes && to != from)
      copy_memory(to + first, from + first, lesser(each, bytes - first));
  }
}

// The same where both ends are aligned to a vector, and have room for a whole last one.
template <class Team>
HEADRACE_FN void copy_aligned(Team team, u8* to, const u8* from, u64 bytes) {
  if constexpr (gpu_code) {
    copy_as<gpu::Vector4>(team, to, from, bytes);
  } else {
    copy_bytes(team, to, from, bytes);
  }
}

// The same from a record, which is aligned unless it lies in the user's memory.
template <class Team>
HEADRACE_FN void copy_record(Team team, u8* to, const u8* from, u64 bytes) {
  if (reinterpret_cast<u64>(from) % vector_bytes == 0) return copy_aligned(team, to, from, bytes);
  copy_bytes(team, to, from, bytes);
}

}  // namespace headrace::detail
