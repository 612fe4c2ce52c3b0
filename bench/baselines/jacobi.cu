// The baseline of the `iterate` workloads: a launch for each Jacobi sweep.
#include "baselines/runtime.cuh"
#include "baselines/sweep.cuh"

namespace headrace::bench {
namespace {

constexpr u32 patch_rows = 2;

__global__ void sweep(const float* __restrict__ from, float* __restrict__ to, u32 side) {
  sweep_patch<patch_rows>(from, to, side, (blockIdx.y * blockDim.y + threadIdx.y) * patch_rows,
                          (blockIdx.x * blockDim.x + threadIdx.x) * 4);
}

}  // namespace

Measurement jacobi_by(Launching launching, Plate& plate, u32 count) {
  const u64 bytes = plate.start.size() * sizeof(float);
  const auto even = on_device<float>(plate.start.size());
  const auto odd = on_device<float>(plate.start.size());
  const auto stream = new_stream();
  const u32 batch = plate.sweeps % 1000 == 0 ? 1000 : 100;
  const dim3 threads(32, 8);
  const dim3 blocks(plate.side / 4 / threads.x, plate.side / patch_rows / threads.y);
  const auto launch_batch = launcher(launching, stream.get(), [&] {
    for (u32 i = 0; i < batch; i += 2) {
      sweep<<<blocks, threads, 0, stream.get()>>>(even.get(), odd.get(), plate.side);
      sweep<<<blocks, threads, 0, stream.get()>>>(odd.get(), even.get(), plate.side);
    }
  });
  return plate.time(
      count, [&] { copy_to_card(even.get(), plate.start.data(), bytes); },
      [&] {
        for (u32 done = 0; done < plate.sweeps; done += batch) launch_batch();
        check(cudaStreamSynchronize(stream.get()));
      },
      [&](std::vector<float>& cells) {
        check(cudaMemcpy(cells.data(), even.get(), bytes, cudaMemcpyDeviceToHost));
      });
}

}  // namespace headrace::bench
