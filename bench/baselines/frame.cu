// The baseline of the `frame` workloads: one kernel reads the frame from host memory, and sums it
// in float32.
#include "baselines/runtime.cuh"

namespace headrace::bench {
namespace {

constexpr u32 frame_threads = 256;
constexpr u32 pixels_a_thread = 8;
constexpr u32 spot_sums = 3;

struct FrameSums {
  double sums[spot_sums];  // of x, y and flux
  u32 arrived;
  u32 trip;
};

// The last block to finish answers.
__global__ void find_spot(const uint4* frame, const float4* dark, const float4* flat, u32 side,
                          FrameSums* all, Stamped* out) {
  __shared__ float partial[spot_sums][frame_threads / 32];
  const u32 thread = blockIdx.x * frame_threads + threadIdx.x;
  const uint4 packed = frame[thread];
  const float4 darks[] = {dark[2 * thread], dark[2 * thread + 1]};
  const float4 flats[] = {flat[2 * thread], flat[2 * thread + 1]};
  float sums[spot_sums] = {};
#pragma unroll
  for (u32 k = 0; k < pixels_a_thread; ++k) {
    const float value = (float(reinterpret_cast<const u16*>(&packed)[k]) -
                         reinterpret_cast<const float*>(darks)[k]) /
                        reinterpret_cast<const float*>(flats)[k];
    if (value <= FrameRecords::threshold) continue;
    sums[0] += value * float(thread * pixels_a_thread % side + k);
    sums[2] += value;
  }
  const u32 row = thread * pixels_a_thread / side;
  sums[1] = sums[2] * float(row);
#pragma unroll
  for (u32 k = 0; k < spot_sums; ++k) {
    const float sum = warp_sum(sums[k]);
    if (threadIdx.x % 32 == 0) partial[k][threadIdx.x / 32] = sum;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (u32 k = 0; k < spot_sums; ++k) {
    double sum = 0;
    for (const float part : partial[k]) sum += part;
    if (sum != 0) atomicAdd(&all->sums[k], sum);
  }
  __threadfence();
  if (atomicInc(&all->arrived, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  const FrameSums total = *all;
  *all = {{}, 0, total.trip + 1};
  answer(out, {float(total.sums[0] / total.sums[2]), total.trip + 1});
  answer(out + 1, {float(total.sums[1] / total.sums[2]), total.trip + 1});
  answer(out + 2, {float(total.sums[2]), total.trip + 1});
}

}  // namespace

Measurement frame_by(Launching launching, const FrameRecords& records, u32 count) {
  const auto frame = pinned<u16>(records.size());
  const auto dark = copied_to_device(records.dark);
  const auto flat = copied_to_device(records.flat);
  const auto sums = on_device<FrameSums>(1);
  const auto out = pinned<Stamped>(spot_sums);
  const auto stream = new_stream();
  const auto launch = launcher(launching, stream.get(), [&] {
    find_spot<<<records.size() / pixels_a_thread / frame_threads, frame_threads, 0, stream.get()>>>(
        reinterpret_cast<uint4*>(frame.get()), reinterpret_cast<float4*>(dark.get()),
        reinterpret_cast<float4*>(flat.get()), records.side, sums.get(), out.get());
  });
  std::vector<float> spot(spot_sums);
  return time_trips(
      count,
      [&](u32 i) {
        check(cudaStreamSynchronize(stream.get()));
        records.write(i, frame.get(), 0, records.size());
      },
      [&](u32 i, Clock::time_point /*start*/) {
        launch();
        collect(out.get(), i, spot);
      },
      [&](u32 i) { return records.is_right(i, {spot[0], spot[1], spot[2]}); });
}

}  // namespace headrace::bench
