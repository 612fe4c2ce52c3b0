// CUDA kernels as they would be written for launches of their own, and the stages that call them.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cfloat>
#include <cstdio>
#include <cub/cub.cuh>

#define DEVICE __device__ __forceinline__

namespace cg = cooperative_groups;

constexpr int block_size = 96;
using Scan = cub::BlockScan<int64_t, block_size>;

DEVICE float warp_max(float x) {
#pragma unroll
  for (int apart = 16; apart > 0; apart /= 2) x = max(x, __shfl_xor_sync(~0U, x, apart));
  return x;
}

// Gives each sample's running total, plus `gain` times the greatest sample.
__global__ void __launch_bounds__(block_size)
    totals(const float* __restrict__ in, float* out, int count, float gain) {
  __shared__ Scan::TempStorage storage;
  __shared__ float greatest[block_size / 32];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float most = warp_max(i < count ? in[i] : -FLT_MAX);
  if (threadIdx.x % 32 == 0) greatest[threadIdx.x / 32] = most;
  int64_t total = i < count ? int64_t(in[i]) : 0;
  Scan(storage).InclusiveSum(total, total);
  cg::this_thread_block().sync();
  if (i >= count) return;
  const __half peak = __float2half(max(greatest[0], max(greatest[1], greatest[2])));
  out[i] = total + gain * __half2float(peak);
}

struct Totals {
  static constexpr bool cuda_only = true;
  static constexpr u32 threads = block_size;
  float gain = 1;

  void parameters(auto& declare) { declare(gain, {"gain"}); }

  template <class Team>
  void run(Team, In<float> in, Out<float> out) const {
    totals(in.data(), out.data(), in.size(), gain);
  }
};

// Gives the place of the thread that takes each sample. Headrace has a `Part` too.
struct Part {
  static constexpr bool cuda_only = true;
  static constexpr u32 threads = 64;

  template <class Team>
  __device__ void run(Team, In<float> in, Out<float> out) const {
    for (u32 i = blockIdx.x * blockDim.x + threadIdx.x; i < in.size(); i += gridDim.x * blockDim.x)
      out[i] = 10000 * gridDim.x + 100 * blockIdx.x + threadIdx.x;
  }
};

struct Portable {
  float map(float x) const { return -x; }
};
