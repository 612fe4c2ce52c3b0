// An ordinary CUDA kernel as a stage: subtracts the record's median from each sample.
#include <cub/cub.cuh>

constexpr int block_threads = 128;
constexpr int per_thread = 4;

// The kernel, unchanged. The median is element count / 2 of the sorted record.
__global__ void remove_median(const float* in, float* out, int count) {
  using Sort = cub::BlockRadixSort<float, block_threads, per_thread>;
  __shared__ Sort::TempStorage storage;
  __shared__ float median;

  const int first = threadIdx.x * per_thread;
  float keys[per_thread];
  for (int k = 0; k < per_thread; ++k) keys[k] = first + k < count ? in[first + k] : INFINITY;
  Sort(storage).Sort(keys);
  for (int k = 0; k < per_thread; ++k)
    if (first + k == count / 2) median = keys[k];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = in[i] - median;
}

// This takes the place of the launch, remove_median<<<1, block_threads>>>(in, out, count).
struct RemoveMedian {
  static constexpr bool cuda_only = true;
  static constexpr u32 threads = block_threads;

  const char* check(u32 size) const {
    return size <= block_threads * per_thread ? nullptr : "takes up to 512 samples";
  }

  template <class Team>
  void run(Team, In<float> in, Out<float> out) const {
    remove_median(in.data(), out.data(), in.size());
  }
};
