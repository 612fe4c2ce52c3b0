// The baselines of the control loops: the servo in one kernel, and adaptive optics in two with
// cuBLAS between them.
#include "baselines/runtime.cuh"

namespace headrace::bench {
namespace {

// An element's integrator, with the number of the last trip.
__device__ void integrate(Stamped before, float error, Stamped* state, Stamped* out) {
  const float u = (1 - Controller::leak) * before.value - Controller::gain * error;
  *state = {fminf(fmaxf(u, -Controller::limit), Controller::limit), before.trip + 1};
  answer(out, *state);
}

// Four threads share a row.
__global__ void steer(const float* in, const float4* matrix, Stamped* state, Stamped* out) {
  constexpr u32 each = ServoRecords::size / 16;
  __shared__ float4 x[ServoRecords::size / 4];
  const u32 row = threadIdx.x / 4;
  const Stamped before = state[row];
  float4 weights[each];
  for (u32 k = 0; k < each; ++k) weights[k] = matrix[threadIdx.x * each + k];
  if (threadIdx.x < ServoRecords::size) reinterpret_cast<float*>(x)[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  float sum = 0;
  for (u32 k = 0; k < each; ++k) {
    const float4 v = x[threadIdx.x % 4 * each + k];
    sum += weights[k].x * v.x + weights[k].y * v.y + weights[k].z * v.z + weights[k].w * v.w;
  }
  sum += __shfl_xor_sync(~0U, sum, 1);
  sum += __shfl_xor_sync(~0U, sum, 2);
  if (threadIdx.x % 4 == 0) integrate(before, sum, state + row, out + row);
}

constexpr u32 band_vectors = AoRecords::pitch * AoRecords::side * sizeof(u16) / sizeof(uint4);

// A block for each row of windows, and a thread for each vector of it.
__global__ void measure_slopes(const uint4* frame, float* slopes) {
  constexpr u32 pitch = AoRecords::pitch;
  __shared__ uint4 band[band_vectors];
  band[threadIdx.x] = frame[blockIdx.x * band_vectors + threadIdx.x];
  __syncthreads();
  if (threadIdx.x >= AoRecords::across) return;
  const u16* corner = reinterpret_cast<const u16*>(band) + threadIdx.x * pitch;
  u32 flux = 0;
  u32 x = 0;
  u32 y = 0;
#pragma unroll
  for (u32 i = 0; i < pitch * pitch; ++i) {
    const u32 pixel = corner[i / pitch * AoRecords::side + i % pitch];
    flux += pixel;
    x += pixel * (i % pitch);
    y += pixel * (i / pitch);
  }
  float* own = slopes + blockIdx.x * AoRecords::across + threadIdx.x;
  own[0] = float(x) / float(flux) - (pitch - 1) / 2.0F;
  own[AoRecords::windows] = float(y) / float(flux) - (pitch - 1) / 2.0F;
}

__global__ void halve(const float2* slopes, u32 pairs, f16* halves) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  const float2 pair = slopes[i];
  halves[2 * i] = f16(pair.x);
  halves[2 * i + 1] = f16(pair.y);
}

__global__ void command(const float* errors, u32 count, Stamped* state, Stamped* out) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) integrate(state[i], errors[i], state + i, out + i);
}

const CudaLibrary& cublas_library() {
  static const CudaLibrary library({"libcublas.so.13", "libcublas.so.12"});
  return library;
}

// With a workspace of its own, it adds no allocation to a graph.
class Cublas {
 public:
  static constexpr int transposed = 1;  // it takes a matrix's rows for columns
  static constexpr float one = 1;
  static constexpr float zero = 0;

  explicit Cublas(cudaStream_t stream) {
    void* handle = nullptr;
    cublas_library().call("cublasCreate_v2", &handle);
    handle_ = {handle, [](void* done) { cublas_library().call("cublasDestroy_v2", done); }};
    call("cublasSetStream_v2", stream);
    call("cublasSetWorkspace_v2", workspace_.get(), workspace_bytes);
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    cublas_library().call(name, handle_.get(), arguments...);
  }

 private:
  static constexpr std::size_t workspace_bytes = 32 << 20;

  std::shared_ptr<u8[]> workspace_ = on_device<u8>(workspace_bytes);
  std::shared_ptr<void> handle_;
};

// `write(i)` puts a record into host memory, and `multiply(errors)` enqueues the work from there up
// to the integrator.
template <class Write, class Multiply>
Measurement time_ao(Launching launching, cudaStream_t stream, const Products& products, u32 count,
                    Write write, Multiply multiply) {
  const auto rows = u32(products[0].size());
  const auto errors = on_device<float>(rows);
  const auto state = on_device<Stamped>(rows);
  const auto out = pinned<Stamped>(rows);
  multiply(errors.get());  // sets cuBLAS up before a graph is captured
  const auto launch = launcher(launching, stream, [&] {
    multiply(errors.get());
    command<<<divide_up(rows, 128U), 128, 0, stream>>>(errors.get(), rows, state.get(), out.get());
  });
  CommandChecker checker(products);
  std::vector<float> commands(rows);
  return time_trips(
      count,
      [&](u32 i) {
        check(cudaStreamSynchronize(stream));
        write(i);
      },
      [&](u32 i, Clock::time_point /*start*/) {
        launch();
        collect(out.get(), i, commands);
      },
      [&](u32 i) { return checker.is_right(i, commands); });
}

}  // namespace

bool has_cublas() { return cublas_library().is_there(); }

Measurement servo_by(Launching launching, const ServoRecords& records, u32 count) {
  constexpr u32 size = ServoRecords::size;
  const auto in = pinned<float>(size);
  const auto matrix = copied_to_device(records.controller.matrix);
  const auto state = on_device<Stamped>(size);
  const auto out = pinned<Stamped>(size);
  const auto stream = new_stream();
  const auto launch = launcher(launching, stream.get(), [&] {
    steer<<<1, 4 * size, 0, stream.get()>>>(in.get(), reinterpret_cast<float4*>(matrix.get()),
                                            state.get(), out.get());
  });
  CommandChecker checker(records.controller.products);
  std::vector<float> commands(size);
  return time_trips(
      count, [&](u32 /*i*/) { check(cudaStreamSynchronize(stream.get())); },
      [&](u32 i, Clock::time_point /*start*/) {
        std::memcpy(in.get(), records.inputs[i % rotation].data(), size * sizeof(float));
        launch();
        collect(out.get(), i, commands);
      },
      [&](u32 i) { return checker.is_right(i, commands); });
}

Measurement ao_by(Launching launching, const AoRecords& records, u32 count) {
  const Controller& controller = records.controller;
  const auto frame = pinned<u16>(AoRecords::side * AoRecords::side);
  const auto matrix = copied_to_device(controller.matrix);
  const auto slopes = on_device<float>(controller.columns);
  const auto stream = new_stream();
  const Cublas cublas(stream.get());
  return time_ao(
      launching, stream.get(), controller.products, count,
      [&](u32 i) { records.write(i, frame.get()); },
      [&](float* errors) {
        measure_slopes<<<AoRecords::across, band_vectors, 0, stream.get()>>>(
            reinterpret_cast<uint4*>(frame.get()), slopes.get());
        cublas.call("cublasSgemv_v2", Cublas::transposed, int(controller.columns),
                    int(controller.rows), &Cublas::one, matrix.get(), int(controller.columns),
                    slopes.get(), 1, &Cublas::zero, errors, 1);
      });
}

// The rows are padded with zeros to whole vectors, without which cuBLAS takes a slower kernel.
Measurement ao_by(Launching launching, const LargeAoRecords& records, u32 count) {
  constexpr u32 rows = LargeAoRecords::rows;
  constexpr u32 columns = LargeAoRecords::columns;
  constexpr u32 padded = round_up(columns, 64U);
  const auto slopes = pinned<float>(columns);
  const auto halves = on_device<f16>(padded);
  const auto matrix = on_device<f16>(u64{rows} * padded);
  check(cudaMemcpy2D(matrix.get(), padded * sizeof(f16), records.matrix.data(),
                     columns * sizeof(f16), columns * sizeof(f16), rows, cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());
  const auto stream = new_stream();
  const Cublas cublas(stream.get());
  return time_ao(
      launching, stream.get(), records.products, count,
      [&](u32 i) { records.write(i, slopes.get()); },
      [&](float* errors) {
        constexpr int as_it_is = 0;
        constexpr int sums_in_float32 = 68;
        constexpr int best_algorithm = -1;
        halve<<<divide_up(columns / 2, 256U), 256, 0, stream.get()>>>(
            reinterpret_cast<float2*>(slopes.get()), columns / 2, halves.get());
        cublas.call("cublasGemmEx", Cublas::transposed, as_it_is, int{rows}, 1, int{padded},
                    &Cublas::one, matrix.get(), CUDA_R_16F, int{padded}, halves.get(), CUDA_R_16F,
                    int{padded}, &Cublas::zero, errors, CUDA_R_32F, int{rows}, sums_in_float32,
                    best_algorithm);
      });
}

}  // namespace headrace::bench
