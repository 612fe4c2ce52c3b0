// The entry points of the CUDA back end. A build without CUDA has stand-ins for them.
#pragma once

#include <headrace/error.hpp>
#include <headrace/gpu_pool.hpp>

#include "backend/executor.hpp"

namespace headrace::detail {

// This machine, or this build, cannot run CUDA. Only this lets `auto` take the CPU instead.
class CudaAbsent : public Error {
 public:
  using Error::Error;
};

// The GPU is there, but its memory is full or another process holds it. `auto` then says so.
class GpuUnavailable : public CudaAbsent {
 public:
  using CudaAbsent::CudaAbsent;
};

std::unique_ptr<Executor> open_cuda(const RunOptions& options, bool compiles);
std::shared_ptr<GpuPool> open_gpu_pool(u32 device);

// Compiles the plan's kernel, and says what it uses. Needs NVRTC, but no GPU.
std::string inspect_kernel(const Plan& plan, int architecture, u32 grid);
// Compiles it too, and returns the size of the `__shared__` variables of the kernel and its stages.
u32 static_shared_bytes_of(const Plan& plan, int architecture, u32 grid);

}  // namespace headrace::detail
