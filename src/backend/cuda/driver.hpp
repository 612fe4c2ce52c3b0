// The CUDA driver's API, loaded on first use so that one binary starts on any machine.
#pragma once

#include <cuda.h>

#include <optional>

namespace headrace::detail {

// clang-format off
#define HEADRACE_DRIVER_CALLS(CALL)                                                              \
  CALL(cuInit) CALL(cuGetErrorString) CALL(cuDriverGetVersion) CALL(cuDeviceGet)                 \
  CALL(cuDeviceGetCount) CALL(cuDeviceGetName) CALL(cuDeviceGetAttribute)                        \
  CALL(cuDevicePrimaryCtxRetain) CALL(cuCtxPushCurrent) CALL(cuCtxPopCurrent) CALL(cuMemAlloc)   \
  CALL(cuMemFree) CALL(cuMemHostAlloc) CALL(cuMemFreeHost) CALL(cuMemcpyHtoDAsync)               \
  CALL(cuModuleLoadData) CALL(cuModuleUnload) CALL(cuModuleGetFunction)                          \
  CALL(cuStreamDestroy) CALL(cuStreamQuery) CALL(cuLaunchCooperativeKernel)                      \
  CALL(cuStreamSynchronize) CALL(cuModuleGetGlobal) CALL(cuMemsetD8Async)                        \
  CALL(cuFuncSetAttribute) CALL(cuMemcpyDtoHAsync) CALL(cuMemHostRegister)                       \
  CALL(cuMemHostUnregister) CALL(cuPointerGetAttributes) CALL(cuPointerSetAttribute)             \
  CALL(cuMemGetHandleForAddressRange) CALL(cuFlushGPUDirectRDMAWrites)                           \
  CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor) CALL(cuFuncGetAttribute) CALL(cuMemGetInfo)  \
  CALL(cuDeviceGetPCIBusId) CALL(cuDeviceCanAccessPeer) CALL(cuCtxEnablePeerAccess) CALL(cuCtxGetId) \
  CALL(cuLaunchKernelEx) CALL(cuOccupancyMaxActiveClusters) CALL(cuStreamCreateWithPriority)     \
  CALL(cuEventCreate) CALL(cuEventDestroy) CALL(cuEventRecord) CALL(cuEventQuery)                \
  CALL(cuMemcpyAsync) CALL(cuMemcpy2DAsync) CALL(cuStreamBeginCapture) CALL(cuStreamEndCapture)  \
  CALL(cuGraphInstantiateWithFlags) CALL(cuGraphLaunch) CALL(cuGraphDestroy) CALL(cuGraphExecDestroy)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define HEADRACE_DECLARE_CALL(name) decltype(&::name) name;

struct Driver {
  HEADRACE_DRIVER_CALLS(HEADRACE_DECLARE_CALL)
};

inline constexpr int oldest_cuda = 12;

// The newest CUDA that the driver runs, as 1000 * major + 10 * minor. This starts no GPU.
std::optional<int> driver_version();

// Loads the driver and calls `cuInit`, the first time. Throws `CudaAbsent`.
const Driver& driver();

// Throws `Error` with the message "cannot ACTION: REASON".
void check(CUresult result, const char* action);

}  // namespace headrace::detail
