// The baselines of the control loops: the servo in one kernel, and adaptive optics in two with
// cuBLAS between them.
#include <dlfcn.h>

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

__global__ void command(const float* errors, u32 count, Stamped* state, Stamped* out) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) integrate(state[i], errors[i], state + i, out + i);
}

// Loaded on first use, so that the command starts without it.
void* cublas_library() {
  static void* library =
      dlopen(("libcublas.so." + std::to_string(CUDART_VERSION / 1000)).c_str(), RTLD_NOW);
  return library;
}

template <class... Arguments>
void call_cublas(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(cublas_library(), name));
  require(function != nullptr && function(arguments...) == 0, name);
}

}  // namespace

bool has_cublas() { return cublas_library() != nullptr; }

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
  CommandChecker checker(records.controller);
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
  const auto errors = on_device<float>(controller.rows);
  const auto state = on_device<Stamped>(controller.rows);
  const auto out = pinned<Stamped>(controller.rows);
  const auto stream = new_stream();

  void* handle = nullptr;
  call_cublas("cublasCreate_v2", &handle);
  const std::shared_ptr<void> owner(handle,
                                    [](void* done) { call_cublas("cublasDestroy_v2", done); });
  call_cublas("cublasSetStream_v2", handle, stream.get());
  const auto multiply = [&] {
    constexpr int transposed = 1;  // cuBLAS takes the rows for columns
    const float one = 1;
    const float zero = 0;
    call_cublas("cublasSgemv_v2", handle, transposed, int(controller.columns), int(controller.rows),
                &one, matrix.get(), int(controller.columns), slopes.get(), 1, &zero, errors.get(),
                1);
  };
  multiply();  // sets cuBLAS up before a graph is captured
  const auto launch = launcher(launching, stream.get(), [&] {
    measure_slopes<<<AoRecords::across, band_vectors, 0, stream.get()>>>(
        reinterpret_cast<uint4*>(frame.get()), slopes.get());
    multiply();
    command<<<divide_up(controller.rows, 128U), 128, 0, stream.get()>>>(
        errors.get(), controller.rows, state.get(), out.get());
  });
  CommandChecker checker(controller);
  std::vector<float> commands(controller.rows);
  return time_trips(
      count,
      [&](u32 i) {
        check(cudaStreamSynchronize(stream.get()));
        records.write(i, frame.get());
      },
      [&](u32 i, Clock::time_point /*start*/) {
        launch();
        collect(out.get(), i, commands);
      },
      [&](u32 i) { return checker.is_right(i, commands); });
}

}  // namespace headrace::bench
