// CUDA's built-in variables and intrinsics, and the PTX that does not order memory (for that, see
// atomics.hpp). They compile for the CPU too, and trap there. So a caller needs no `#ifdef`, and
// guards them with `if constexpr (gpu_code)`.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

#ifdef __CUDA_ARCH__
#define HEADRACE_ON_GPU(...) __VA_ARGS__
#else
#define HEADRACE_ON_GPU(...) __builtin_trap()
#endif

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define HEADRACE_FROM_SM_80(...) __VA_ARGS__
#elif defined(__CUDA_ARCH__)
#define HEADRACE_FROM_SM_80(...) \
  __trap();                      \
  return {}
#else
#define HEADRACE_FROM_SM_80(...) __builtin_trap()
#endif

#ifndef __CUDACC_RTC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

namespace headrace::detail::gpu {

// What one instruction loads or stores: 8 bytes, or 16.
#ifdef __CUDACC__
using Vector2 = uint2;
using Vector4 = uint4;
#else
struct alignas(8) Vector2 {
  u32 x, y;
};
struct alignas(16) Vector4 {
  u32 x, y, z, w;
};
#endif

// The grid. Only a user's own kernel, which nvcc compiles, has more than one dimension.

HEADRACE_FN u32 thread_number() {
#ifdef __CUDACC_RTC__
  return threadIdx.x;
#else
  HEADRACE_ON_GPU(return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
#endif
}

HEADRACE_FN u32 block_number() {
#ifdef __CUDACC_RTC__
  return blockIdx.x;
#else
  HEADRACE_ON_GPU(return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x);
#endif
}

HEADRACE_FN u32 threads_in_block() { HEADRACE_ON_GPU(return blockDim.x * blockDim.y * blockDim.z); }

// The next two are for a launch of one dimension.
HEADRACE_FN u32 block_x() { HEADRACE_ON_GPU(return blockIdx.x); }
HEADRACE_FN u32 blocks_in_grid() { HEADRACE_ON_GPU(return gridDim.x); }

// Tells the optimiser that the block has one dimension, and at most so many threads.
template <u32 Threads>
HEADRACE_FN void assume_flat_block() {
  HEADRACE_ASSUME(threadIdx.x < Threads);
  HEADRACE_ASSUME(threadIdx.y == 0);
  HEADRACE_ASSUME(threadIdx.z == 0);
}

// A block's barriers.

HEADRACE_FN void sync_block() { HEADRACE_ON_GPU(__syncthreads()); }
HEADRACE_FN bool sync_block_any(bool value) { HEADRACE_ON_GPU(return __syncthreads_or(value)); }
HEADRACE_FN bool sync_block_all(bool value) { HEADRACE_ON_GPU(return __syncthreads_and(value)); }

// A warp's calls, which all 32 of its threads make.

HEADRACE_FN void sync_warp() { HEADRACE_ON_GPU(__syncwarp()); }
HEADRACE_FN bool warp_any(bool value) { HEADRACE_ON_GPU(return __any_sync(~0U, value)); }
HEADRACE_FN bool warp_all(bool value) { HEADRACE_ON_GPU(return __all_sync(~0U, value)); }
HEADRACE_FN u32 ballot(bool value) { HEADRACE_ON_GPU(return __ballot_sync(~0U, value)); }

HEADRACE_FN u32 shuffle(u32 value, u32 from) {
  HEADRACE_ON_GPU(return __shfl_sync(~0U, value, from));
}

// The value of the next thread.
HEADRACE_FN u64 shuffle_down(u64 value) { HEADRACE_ON_GPU(return __shfl_down_sync(~0U, value, 1)); }

// One step of a prefix sum: adds the value of the thread `apart` places before, if there is one.
HEADRACE_FN void add_from_below(u32& value, u32 apart) {
  HEADRACE_ON_GPU(
      asm volatile("{.reg .u32 below; .reg .pred p; shfl.sync.up.b32 below|p, %0, %1, 0, -1;"
                   "@p add.u32 %0, %0, below;}" : "+r"(value) : "r"(apart)));
}

// Whether a warp reduces 32-bit integers in one instruction, with the four calls below.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
inline constexpr bool has_warp_reduce = true;
#else
inline constexpr bool has_warp_reduce = false;
#endif

template <class Word>
HEADRACE_FN Word warp_add(Word value) {
  HEADRACE_FROM_SM_80(return __reduce_add_sync(~0U, value));
}
template <class Word>
HEADRACE_FN Word warp_min(Word value) {
  HEADRACE_FROM_SM_80(return __reduce_min_sync(~0U, value));
}
template <class Word>
HEADRACE_FN Word warp_max(Word value) {
  HEADRACE_FROM_SM_80(return __reduce_max_sync(~0U, value));
}
template <class Word>
HEADRACE_FN Word warp_or(Word value) {
  HEADRACE_FROM_SM_80(return __reduce_or_sync(~0U, u32(value)));
}

// The same address in shared memory, which then stays in a register. The assembler would otherwise
// work it out at each use, from a special register that is slow to read.
HEADRACE_FN u8* kept_in_register(u8* shared) {
  HEADRACE_ON_GPU(const u32 address = shuffle(u32(__cvta_generic_to_shared(shared)), 0);
                  return static_cast<u8*>(__cvta_shared_to_generic(address)));
}

// One thread's calls.

// The same address, which the optimiser then knows to be in shared memory.
template <class T>
HEADRACE_FN T* known_shared(T* address) {
  HEADRACE_ON_GPU(
      return static_cast<T*>(__cvta_shared_to_generic(u32(__cvta_generic_to_shared(address)))));
}

HEADRACE_FN bool is_shared(const void* address) { HEADRACE_ON_GPU(return __isShared(address)); }

// Whether a thread can copy into shared memory without waiting, with the two calls below.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
inline constexpr bool has_async_copy = true;
#else
inline constexpr bool has_async_copy = false;
#endif

HEADRACE_FN void start_copy(Vector4* shared, const Vector4* global) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(u32(__cvta_generic_to_shared(shared))),
      "l"(__cvta_generic_to_global(global))
      : "memory");
#endif
}

// Waits for this thread's copies. Others see them after a barrier.
HEADRACE_FN void finish_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Keeps the optimiser from seeing where an address came from.
template <class Address>
HEADRACE_FN void make_opaque(Address& address) {
  HEADRACE_ON_GPU(asm volatile("" : "+l"(address)));
}

// Has a number worked out by here, ahead of a wait, and not where it is first used.
HEADRACE_FN void settle(u32& number) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+r"(number));
#endif
}

// The low half of `high << 32 | low`, shifted right by under 32 bits.
HEADRACE_FN u32 funnel_shift(u32 low, u32 high, u32 bits) {
  HEADRACE_ON_GPU(return __funnelshift_r(low, high, bits));
}

// Loads two neighbouring words, relaxed, unless `is_wanted` is 0. Each is loaded whole. The load is
// predicated, since behind branches several would wait for one another.
HEADRACE_FN void load_pair_if(u32 is_wanted, const u64* from, u64& low, u64& high) {
  HEADRACE_ON_GPU(
      asm volatile("{.reg .pred p; setp.ne.u32 p, %3, 0; @p ld.relaxed.sys.global.v2.u64 {%0, %1}, "
                   "[%2];}" : "+l"(low),
                   "+l"(high) : "l"(from), "r"(is_wanted) : "memory"));
}

HEADRACE_FN void exit_thread() { HEADRACE_ON_GPU(asm volatile("exit;")); }

// Ends the kernel, and with it all CUDA work of the process.
HEADRACE_FN void trap() { HEADRACE_ON_GPU(__trap()); }

}  // namespace headrace::detail::gpu

#ifndef __CUDACC_RTC__
#pragma GCC diagnostic pop
#endif
#undef HEADRACE_ON_GPU
#undef HEADRACE_FROM_SM_80
