#pragma once

#include <headrace/error.hpp>

#include "backend/backend.hpp"

namespace headrace::detail {

// This machine, or this build, cannot run CUDA. Only this lets `auto` take the CPU instead.
class CudaAbsent : public Error {
 public:
  using Error::Error;
};

// The card is there, but is full or held by another process. `auto` then says so.
class CardTaken : public CudaAbsent {
 public:
  using CudaAbsent::CudaAbsent;
};

std::unique_ptr<Executor> open_cuda(const RunOptions& options, bool compiles);

// Compiles the plan's kernel, and says what it uses. Needs NVRTC, but no GPU.
std::string inspect_kernel(const Plan& plan, int architecture, u32 grid);
// Likewise, the `__shared__` variables of the kernel and its stages.
u32 static_shared_bytes_of(const Plan& plan, int architecture, u32 grid);

// Such as "41 blocks".
std::string grid_text(const Plan& plan, u32 grid);

}  // namespace headrace::detail
