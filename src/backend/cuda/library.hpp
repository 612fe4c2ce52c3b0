// The driver and NVRTC, loaded on first use so that one binary starts on any machine.
#pragma once

#include <cuda.h>
#include <nvrtc.h>

namespace headrace::detail {

// clang-format off
#define HEADRACE_DRIVER_CALLS(CALL)                                                              \
  CALL(cuInit) CALL(cuGetErrorString) CALL(cuDriverGetVersion) CALL(cuDeviceGet)                 \
  CALL(cuDeviceGetCount) CALL(cuDeviceGetName) CALL(cuDeviceGetAttribute)                        \
  CALL(cuDevicePrimaryCtxRetain) CALL(cuCtxPushCurrent) CALL(cuCtxPopCurrent) CALL(cuMemAlloc)   \
  CALL(cuMemFree) CALL(cuMemHostAlloc) CALL(cuMemFreeHost) CALL(cuMemcpyHtoDAsync)               \
  CALL(cuModuleLoadData) CALL(cuModuleUnload) CALL(cuModuleGetFunction) CALL(cuStreamCreate)     \
  CALL(cuStreamDestroy) CALL(cuStreamQuery) CALL(cuLaunchCooperativeKernel)                      \
  CALL(cuStreamSynchronize) CALL(cuModuleGetGlobal) CALL(cuMemsetD8Async)                        \
  CALL(cuFuncSetAttribute) CALL(cuMemcpyDtoHAsync) CALL(cuMemHostRegister)                       \
  CALL(cuMemHostUnregister) CALL(cuPointerGetAttributes) CALL(cuPointerSetAttribute)             \
  CALL(cuMemGetHandleForAddressRange) CALL(cuFlushGPUDirectRDMAWrites)                           \
  CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor) CALL(cuFuncGetAttribute) CALL(cuMemGetInfo)  \
  CALL(cuDeviceGetPCIBusId) CALL(cuDeviceCanAccessPeer) CALL(cuCtxEnablePeerAccess) CALL(cuCtxGetId)

#define HEADRACE_NVRTC_CALLS(CALL)                                                               \
  CALL(nvrtcVersion) CALL(nvrtcGetErrorString) CALL(nvrtcCreateProgram)                          \
  CALL(nvrtcDestroyProgram) CALL(nvrtcCompileProgram) CALL(nvrtcGetProgramLogSize)               \
  CALL(nvrtcGetProgramLog) CALL(nvrtcGetCUBINSize) CALL(nvrtcGetCUBIN) CALL(nvrtcGetPTXSize)     \
  CALL(nvrtcGetPTX)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define HEADRACE_DECLARE_CALL(name) decltype(&::name) name;

struct Driver {
  HEADRACE_DRIVER_CALLS(HEADRACE_DECLARE_CALL)
};

struct Nvrtc {
  HEADRACE_NVRTC_CALLS(HEADRACE_DECLARE_CALL)
};

// Both throw `CudaAbsent`. The driver comes initialised, and NVRTC is one whose code it runs.
const Driver& driver();
const Nvrtc& nvrtc();

// Throw `Error` with the message "cannot ACTION: REASON".
void check(CUresult result, const char* action);
void check(nvrtcResult result, const char* action);

}  // namespace headrace::detail
