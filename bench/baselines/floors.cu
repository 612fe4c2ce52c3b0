// What the hardware allows: resident kernels that only move the bytes.
#include <numeric>

#include "baselines/runtime.cuh"

namespace headrace::bench {
namespace {

__global__ void echo(const Signal* bell, Signal* between, Signal* reply) {
  const Signal* from = blockIdx.x == 0 ? bell : between + blockIdx.x;
  Signal* to = blockIdx.x + 1 == gridDim.x ? reply : between + blockIdx.x + 1;
  for (u32 seen = 0; seen != StopOnExit::word;) {
    seen = next_ring(from, seen);
    answer(&to->word, seen);
  }
}

struct alignas(16) Quad {
  u32 data[3];
  u32 trip;
};

// Threads past the last quad poll it too.
__global__ void echo_quads(const Quad* in, u32 in_quads, Quad* out, u32 out_quads) {
  const Quad* own = in + min(threadIdx.x, in_quads - 1);
  for (u32 seen = 0; seen != StopOnExit::word;) {
    uint4 quad;
    asm volatile("ld.relaxed.sys.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w)
                 : "l"(own)
                 : "memory");
    if (__any_sync(~0U, quad.w == seen)) continue;
    seen = quad.w;
    if (blockDim.x > 32) __syncthreads();
    if (threadIdx.x >= out_quads) continue;
    asm volatile("st.relaxed.sys.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(quad.x), "r"(quad.y),
                 "r"(quad.z), "r"(quad.w), "l"(out + threadIdx.x)
                 : "memory");
  }
}

struct Accumulator {
  u32 sum;
  u32 arrived;
};

struct alignas(8) Sum {
  u32 trip;
  u32 value;
};

// The last block to finish answers, with one store.
__device__ void sum_and_answer(const uint4* data, u32 vectors, Accumulator* accumulator, Sum* out,
                               u32 trip) {
  __shared__ u32 block_sum;
  if (threadIdx.x == 0) block_sum = 0;
  __syncthreads();
  u32 sum = 0;
#pragma unroll 4
  for (u32 i = blockIdx.x * blockDim.x + threadIdx.x; i < vectors; i += gridDim.x * blockDim.x) {
    const uint4 vector = __ldcv(data + i);
    sum += vector.x + vector.y + vector.z + vector.w;
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) atomicAdd(&block_sum, sum);
  __syncthreads();
  if (threadIdx.x != 0) return;
  atomicAdd(&accumulator->sum, block_sum);
  __threadfence();
  if (atomicInc(&accumulator->arrived, gridDim.x - 1) != gridDim.x - 1) return;
  const u64 both = u64{atomicExch(&accumulator->sum, 0)} << 32 | trip;
  asm volatile("st.relaxed.sys.u64 [%0], %1;" ::"l"(out), "l"(both) : "memory");
}

__global__ void sum_once(const uint4* data, u32 vectors, Accumulator* accumulator, Sum* out,
                         u32 trip) {
  sum_and_answer(data, vectors, accumulator, out, trip);
}

// The data is read past the caches, so a relaxed poll is enough.
__global__ void sum_resident(const Signal* bells, const uint4* data, u32 vectors,
                             Accumulator* accumulator, Sum* out) {
  __shared__ u32 trip;
  for (u32 seen = 0;;) {
    if (threadIdx.x == 0) {
      u32 rung = seen;
      while (rung == seen) {
        asm volatile("ld.relaxed.sys.u32 %0, [%1];"
                     : "=r"(rung)
                     : "l"(bells + blockIdx.x)
                     : "memory");
      }
      trip = rung;
    }
    __syncthreads();
    seen = trip;
    if (seen == StopOnExit::word) return;
    sum_and_answer(data, vectors, accumulator, out, seen);
  }
}

// Adds all words up, `laps` times over.
__global__ void sweep_memory(const uint4* data, u32 vectors, u32 laps, u32* total) {
  u32 sum = 0;
  for (u32 lap = 0; lap < laps; ++lap) {
#pragma unroll 4
    for (u32 i = blockIdx.x * blockDim.x + threadIdx.x; i < vectors; i += gridDim.x * blockDim.x) {
      const uint4 vector = __ldcg(data + i);
      sum += vector.x + vector.y + vector.z + vector.w;
    }
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

}  // namespace

Measurement ping_floor(u32 stages, u32 count) {
  const auto bell = pinned<Signal>(1);
  const auto reply = pinned<Signal>(1);
  const auto between = on_device<Signal>(stages);
  const auto stream = new_stream();
  const StopOnExit stop_on_exit(bell.get(), 1);
  echo<<<stages, 1, 0, stream.get()>>>(bell.get(), between.get(), reply.get());
  check(cudaGetLastError());
  return time_trips(
      count, [](u32 /*i*/) {},
      [&](u32 i, Clock::time_point /*start*/) {
        ring(bell[0], i);
        await(reply[0].word, i);
      },
      [&](u32 i) { return reply[0].word == i; });
}

Measurement echo_floor(u32 in_bytes, u32 out_bytes, u32 count) {
  const u32 quads = divide_up(in_bytes, u32{sizeof(Quad::data)});
  const u32 out_quads = divide_up(out_bytes, u32{sizeof(Quad::data)});
  const auto in = pinned<Quad>(quads);
  const auto out = pinned<Quad>(out_quads);
  const auto stream = new_stream();
  const auto send = [&](u32 trip) {
    for (u32 k = 0; k < quads; ++k) {
      std::ranges::fill(in[k].data, trip + k);
      __atomic_store_n(&in[k].trip, trip, __ATOMIC_RELEASE);
    }
  };
  const std::shared_ptr<void> stop_on_exit(nullptr, [&](void*) { send(StopOnExit::word); });
  echo_quads<<<1, divide_up(quads, 32U) * 32, 0, stream.get()>>>(in.get(), quads, out.get(),
                                                                 out_quads);
  check(cudaGetLastError());
  return time_trips(
      count, [](u32 /*i*/) {},
      [&](u32 i, Clock::time_point /*start*/) {
        send(i);
        for (u32 k = 0; k < out_quads; ++k) await(out[k].trip, i);
      },
      [&](u32 /*i*/) { return std::memcmp(in.get(), out.get(), out_quads * sizeof(Quad)) == 0; });
}

Measurement read_floor(u32 bytes, u32 blocks, u32 count) {
  const u32 samples = bytes / sizeof(i32);
  std::vector<i32> source(samples + rotation);
  std::iota(source.begin(), source.end(), 0);
  const auto record = pinned<i32>(samples);
  const auto bells = pinned<Signal>(blocks);
  const auto sum = pinned<Sum>(1);
  const auto accumulator = on_device<Accumulator>(1);
  const auto stream = new_stream();
  const StopOnExit stop_on_exit(bells.get(), blocks);
  sum_resident<<<blocks, 256, 0, stream.get()>>>(bells.get(),
                                                 reinterpret_cast<uint4*>(record.get()),
                                                 samples / 4, accumulator.get(), sum.get());
  check(cudaGetLastError());
  return time_trips(
      count, [&](u32 i) { write_as_dma(record.get(), &source[i % rotation], bytes); },
      [&](u32 i, Clock::time_point /*start*/) {
        for (u32 block = 0; block < blocks; ++block) ring(bells[block], i);
        await(sum[0].trip, i);
      },
      [&](u32 i) {
        return sum[0].value == samples / 2 * (samples - 1) + samples * (i % rotation);
      });
}

Measurement memory_floor(u64 bytes, u32 count) {
  constexpr u32 laps = 64;
  constexpr u32 threads = 512;
  const auto vectors = u32(bytes / sizeof(uint4));
  const auto data = on_device<uint4>(vectors);
  check(cudaMemset(data.get(), 1, vectors * sizeof(uint4)));
  const auto total = on_device<u32>(1);
  // All blocks are resident at once, so none comes back to its share while that is still cached.
  int multiprocessors = 0;
  int blocks_each = 0;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, sweep_memory, threads, 0));
  Measurement measurement = time_trips(
      count, [](u32 /*i*/) {},
      [&](u32 /*i*/, Clock::time_point /*start*/) {
        sweep_memory<<<multiprocessors * blocks_each, threads>>>(data.get(), vectors, laps,
                                                                 total.get());
        check(cudaDeviceSynchronize());
      },
      [&](u32 i) {
        u32 sum = 0;
        check(cudaMemcpy(&sum, total.get(), sizeof sum, cudaMemcpyDeviceToHost));
        return sum == i * laps * vectors * 4 * 0x01010101U;
      });
  auto& [p50, p99, p999, max] = measurement.latency.value();
  for (double* us : {&p50, &p99, &p999, &max}) *us /= laps;
  return measurement;
}

Measurement link_floor(u64 record_bytes, u32 count) {
  constexpr u32 batch = 2000;
  const auto vectors = u32(batch * record_bytes / sizeof(uint4));
  const auto data = pinned<uint4>(vectors);
  for (u32 i = 0; i < vectors; ++i) data[i] = {1, i, 0 - i, 0};
  const auto sum = pinned<Sum>(1);
  const auto accumulator = on_device<Accumulator>(1);
  const auto stream = new_stream();
  const u32 batches = divide_up(count, batch);
  Clock::time_point start;
  for (u32 trip = 1; trip <= batches + 1; ++trip) {
    sum_once<<<64, 1024, 0, stream.get()>>>(data.get(), vectors, accumulator.get(), sum.get(),
                                            trip);
    check(cudaGetLastError());
    await(sum[0].trip, trip);
    require(sum[0].value == vectors, "a sum is wrong");
    if (trip == 1) start = Clock::now();
  }
  return from_throughput(u64{batches} * batch, record_bytes, Clock::now() - start);
}

}  // namespace headrace::bench
