// The baselines of the spectral workloads: cuFFT between two hand-written kernels.
#include "baselines/runtime.cuh"

namespace headrace::bench {
namespace {

const CudaLibrary& cufft() {
  static const CudaLibrary library({"libcufft.so.12", "libcufft.so.11"});
  return library;
}

class FftPlan {
 public:
  static constexpr int real_to_complex = 0x2a;
  static constexpr int complex_to_complex = 0x29;
  static constexpr int forward = -1;

  FftPlan(u32 points, int type, u32 batch, cudaStream_t stream) {
    cufft().call("cufftPlan1d", &handle_, int(points), type, int(batch));
    cufft().call("cufftSetStream", handle_, stream);
  }
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  ~FftPlan() { cufft().status_of("cufftDestroy", handle_); }

  template <class... Arguments>
  void run(const char* name, Arguments... arguments) const {
    cufft().call(name, handle_, arguments...);
  }

 private:
  int handle_ = 0;
};

// Serves pairs of I and Q, and pairs of real samples.
__global__ void taper_pairs(const short2* samples, const float2* window, u32 pairs, float2* out) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  const short2 pair = samples[i];
  const float2 weights = window[i % pairs];
  out[i] = {float(pair.x) * weights.x, float(pair.y) * weights.y};
}

__device__ float power_of(float2 z) { return z.x * z.x + z.y * z.y; }

__device__ u64 warp_max(u64 value) {
  for (u32 apart = 16; apart > 0; apart /= 2)
    value = greater(value, __shfl_xor_sync(~0U, value, apart));
  return value;
}

// One block of 1,024 threads.
__global__ void pick_strongest(const float2* bins, u32* trips, Stamped* out) {
  __shared__ u64 of_warps[32];
  const u32 trip = *trips + 1;
  u64 best = 0;
#pragma unroll
  for (u32 first = 0; first < ToneRecords::points; first += 1024) {
    const u32 bin = first + threadIdx.x;
    best = greater(best, u64{__float_as_uint(power_of(bins[bin]))} << 32 | bin);
  }
  best = warp_max(best);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = best;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  best = warp_max(of_warps[threadIdx.x]);
  if (threadIdx.x != 0) return;
  answer(out, {float(u32(best)), trip});
  *trips = trip;
}

constexpr u32 mean_size = SpectraRecords::rows * SpectraRecords::bins;

__global__ void mean_power(const float2* bins, float* mean) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= mean_size) return;
  float sum = 0;
#pragma unroll 16
  for (u32 record = 0; record < SpectraRecords::averaged; ++record)
    sum += power_of(bins[record * mean_size + i]);
  mean[i] = sum / SpectraRecords::averaged;
}

// All that one stream needs for one mean.
class MeanByGraph {
 public:
  MeanByGraph(const SpectraRecords& records, u32 first, const float* window) : records_(records) {
    for (u32 i = 0; i < numbers_.size(); ++i)
      records.write(numbers_.at(i) = first + i, &host_[i * SpectraRecords::bytes / sizeof(i16)]);
    launch = launcher(Launching::by_graph, stream_.get(), [&] {
      check(cudaMemcpyAsync(copy_.get(), host_.get(), samples * sizeof(i16), cudaMemcpyHostToDevice,
                            stream_.get()));
      taper_pairs<<<samples / 2 / 256, 256, 0, stream_.get()>>>(
          copy_.get(), reinterpret_cast<const float2*>(window), SpectraRecords::columns / 2,
          tapered_.get());
      plan_.run("cufftExecR2C", tapered_.get(), bins_.get());
      mean_power<<<divide_up(mean_size, 128U), 128, 0, stream_.get()>>>(bins_.get(), mean_.get());
    });
  }

  void finish() const {
    check(cudaStreamSynchronize(stream_.get()));
    require(records_.is_right(numbers_, {mean_.get(), mean_size}), "a result is wrong");
  }

  std::function<void()> launch;

 private:
  static constexpr u32 signals = SpectraRecords::averaged * SpectraRecords::rows;
  static constexpr u32 samples = signals * SpectraRecords::columns;

  const SpectraRecords& records_;
  std::array<u32, SpectraRecords::averaged> numbers_{};
  std::shared_ptr<CUstream_st> stream_ = new_stream();
  FftPlan plan_{SpectraRecords::columns, FftPlan::real_to_complex, signals, stream_.get()};
  std::shared_ptr<i16[]> host_ = pinned<i16>(samples);
  std::shared_ptr<short2[]> copy_ = on_device<short2>(samples / 2);
  std::shared_ptr<float2[]> tapered_ = on_device<float2>(samples / 2);
  std::shared_ptr<float2[]> bins_ = on_device<float2>(u64{signals} * SpectraRecords::bins);
  std::shared_ptr<float[]> mean_ = pinned<float>(mean_size);
};

}  // namespace

bool has_cufft() { return cufft().is_there(); }

LaunchFunction launched_cufft() {
  return [plan = std::make_shared<FftPlan>(ToneRecords::points, FftPlan::complex_to_complex, 1,
                                           nullptr)](const Launch& launch) {
    plan->run("cufftSetStream", launch.stream);
    plan->run("cufftExecC2C", launch.record.data(), launch.result.data(), FftPlan::forward);
  };
}

Measurement spectrum_by(Launching launching, const ToneRecords& records, u32 count) {
  constexpr u32 points = ToneRecords::points;
  std::vector<float2> weights;
  for (const float weight : hann_window(points)) weights.push_back({weight, weight});
  const auto window = copied_to_device(weights);
  const auto record = pinned<i16>(2 * points);
  const auto values = on_device<float2>(points);
  const auto trips = on_device<u32>(1);
  const auto out = pinned<Stamped>(1);
  const auto stream = new_stream();
  const FftPlan plan(points, FftPlan::complex_to_complex, 1, stream.get());
  const auto launch = launcher(launching, stream.get(), [&] {
    taper_pairs<<<points / 256, 256, 0, stream.get()>>>(reinterpret_cast<short2*>(record.get()),
                                                        window.get(), points, values.get());
    plan.run("cufftExecC2C", values.get(), values.get(), FftPlan::forward);
    pick_strongest<<<1, 1024, 0, stream.get()>>>(values.get(), trips.get(), out.get());
  });
  std::vector<float> found(1);
  return time_trips(
      count,
      [&](u32 i) {
        check(cudaStreamSynchronize(stream.get()));
        records.write(i, record.get());
      },
      [&](u32 i, Clock::time_point /*start*/) {
        launch();
        collect(out.get(), i, found);
      },
      [&](u32 i) { return found[0] == float(ToneRecords::strongest_bin(i)); });
}

Measurement spectra_by_graph(const SpectraRecords& records, u32 count) {
  constexpr u32 streams = 4;
  const auto window = copied_to_device(hann_window(SpectraRecords::columns));
  std::vector<std::unique_ptr<MeanByGraph>> means;
  for (u32 i = 0; i < streams; ++i) {
    means.push_back(
        std::make_unique<MeanByGraph>(records, i * SpectraRecords::averaged, window.get()));
    means.back()->launch();
    means.back()->finish();
  }
  const u32 laps = divide_up(count, streams * SpectraRecords::averaged);
  const Clock::time_point start = Clock::now();
  for (u32 lap = 0; lap <= laps; ++lap) {
    for (const auto& mean : means) {
      if (lap > 0) mean->finish();
      if (lap < laps) mean->launch();
    }
  }
  return from_throughput(u64{laps} * streams * SpectraRecords::averaged, SpectraRecords::bytes,
                         Clock::now() - start);
}

}  // namespace headrace::bench
