// Owners for the CUDA runtime's resources, and the words through which host and kernel signal.
#pragma once

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstring>
#include <functional>
#include <memory>

#include "baselines/baselines.hpp"

namespace headrace::bench {

inline void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

// Both are zeroed.
template <class T>
std::shared_ptr<T[]> pinned(u64 count) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, count * sizeof(T), cudaHostAllocMapped));
  return {static_cast<T*>(std::memset(memory, 0, count * sizeof(T))), cudaFreeHost};
}

template <class T>
std::shared_ptr<T[]> on_device(u64 count) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  check(cudaMemset(memory, 0, count * sizeof(T)));
  check(cudaDeviceSynchronize());
  return {static_cast<T*>(memory), cudaFree};
}

template <class T>
std::shared_ptr<T[]> copied_to_device(const std::vector<T>& values) {
  std::shared_ptr<T[]> copy = on_device<T>(values.size());
  check(cudaMemcpy(copy.get(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());
  return copy;
}

inline std::shared_ptr<CUstream_st> new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

// `enqueue` itself, or the launch of a graph of what it puts on `stream`.
inline std::function<void()> launcher(Launching launching, cudaStream_t stream,
                                      const std::function<void()>& enqueue) {
  if (launching == Launching::directly) return enqueue;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  enqueue();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphDestroy(graph));
  return [stream, owner = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
    check(cudaGraphLaunch(owner.get(), stream));
  };
}

// One of CUDA's libraries, which the command must start without. `names` are those of its versions.
class CudaLibrary {
 public:
  explicit CudaLibrary(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
  }

  bool is_there() const { return handle_ != nullptr; }

  template <class... Arguments>
  int status_of(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name));
    return function != nullptr ? function(arguments...) : -1;
  }
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    require(status_of(name, arguments...) == 0, name);
  }

 private:
  void* handle_ = nullptr;
};

struct alignas(128) Signal {
  u32 word;
};

inline void ring(Signal& bell, u32 value) { __atomic_store_n(&bell.word, value, __ATOMIC_RELEASE); }

inline void await(const u32& word, u32 value) {
  for (u64 spins = 0; __atomic_load_n(&word, __ATOMIC_ACQUIRE) != value; ++spins) {
    if (spins > u64{1} << 34) require(false, "a baseline's kernel does not answer");
  }
}

// A value with its trip's number in the same 8-byte word, so that the kernel needs no fence.
struct alignas(8) Stamped {
  float value;
  u32 trip;
};

inline void collect(const Stamped* words, u32 trip, std::vector<float>& values) {
  for (float& value : values) {
    await(words->trip, trip);
    value = words++->value;
  }
}

// Makes a resident kernel exit, however its measurement ends.
class StopOnExit {
 public:
  static constexpr u32 word = ~0U;

  StopOnExit(Signal* bells, u32 count) : bells_(bells), count_(count) {}
  StopOnExit(const StopOnExit&) = delete;
  StopOnExit& operator=(const StopOnExit&) = delete;
  ~StopOnExit() {
    for (u32 i = 0; i < count_; ++i) ring(bells_[i], word);
  }

 private:
  Signal* bells_;
  u32 count_;
};

// Polls until the word differs from `seen`.
__device__ inline u32 next_ring(const Signal* bell, u32 seen) {
  u32 value = seen;
  while (value == seen) {
    asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(&bell->word) : "memory");
  }
  return value;
}

__device__ inline void answer(u32* word, u32 value) {
  asm volatile("st.relaxed.sys.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}

__device__ inline void answer(Stamped* word, Stamped value) {
  asm volatile("st.relaxed.sys.u64 [%0], %1;" ::"l"(word), "l"(bit_cast<u64>(value)) : "memory");
}

template <class T>
__device__ T warp_sum(T value) {
  for (u32 apart = 16; apart > 0; apart /= 2) value += __shfl_xor_sync(~0U, value, apart);
  return value;
}

}  // namespace headrace::bench
