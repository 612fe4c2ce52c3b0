// The OpenCL loader, opened on first use. The few calls and constants that are needed are declared
// here, as the Khronos headers number them, so that every build has this back end.
#pragma once

#include <cstddef>
#include <headrace/detail/platform/arithmetic.hpp>
#include <stdexcept>

namespace headrace::detail::opencl {

// There is no loader, or no device.
class Absent : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A platform, device, context, queue, buffer, program, kernel or event.
using Handle = void*;
using Code = i32;

inline constexpr Code build_program_failure = -11;
inline constexpr i32 complete = 0;

inline constexpr u64 device_type_cpu = 1 << 1;
inline constexpr u64 device_type_gpu = 1 << 2;
inline constexpr u64 device_type_all = 0xffffffff;
inline constexpr u64 device_svm_fine_grain_buffer = 1 << 1;
inline constexpr u64 device_svm_atomics = 1 << 3;
inline constexpr u64 mem_read_write = 1 << 0;
inline constexpr u64 mem_alloc_host_ptr = 1 << 4;
inline constexpr u64 mem_copy_host_ptr = 1 << 5;
inline constexpr u64 mem_svm_fine_grain_buffer = 1 << 10;
inline constexpr u64 mem_svm_atomics = 1 << 11;
inline constexpr u64 map_read_write = 1 << 0 | 1 << 1;

inline constexpr u32 device_type = 0x1000;
inline constexpr u32 device_max_compute_units = 0x1002;
inline constexpr u32 device_max_work_group_size = 0x1004;
inline constexpr u32 device_name = 0x102b;
inline constexpr u32 device_version = 0x102f;
inline constexpr u32 device_double_fp_config = 0x1032;
inline constexpr u32 device_svm_capabilities = 0x1053;
inline constexpr u32 program_build_log = 0x1183;
inline constexpr u32 event_command_execution_status = 0x11d3;

// clang-format off
#define HEADRACE_OPENCL_CALLS(CALL)                                                               \
  CALL(Code, clGetPlatformIDs, u32, Handle*, u32*)                                                \
  CALL(Code, clGetDeviceIDs, Handle, u64, u32, Handle*, u32*)                                     \
  CALL(Code, clGetDeviceInfo, Handle, u32, size_t, void*, size_t*)                                \
  CALL(Handle, clCreateContext, const void*, u32, const Handle*, void*, void*, Code*)             \
  CALL(Handle, clCreateCommandQueue, Handle, Handle, u64, Code*)                                  \
  CALL(Code, clFlush, Handle)                                                                     \
  CALL(Code, clFinish, Handle)                                                                    \
  CALL(Code, clReleaseCommandQueue, Handle)                                                       \
  CALL(Handle, clCreateBuffer, Handle, u64, size_t, void*, Code*)                                 \
  CALL(Code, clReleaseMemObject, Handle)                                                          \
  CALL(void*, clSVMAlloc, Handle, u64, size_t, u32)                                               \
  CALL(void, clSVMFree, Handle, void*)                                                            \
  CALL(Handle, clCreateProgramWithSource, Handle, u32, const char**, const size_t*, Code*)        \
  CALL(Code, clBuildProgram, Handle, u32, const Handle*, const char*, void*, void*)               \
  CALL(Code, clGetProgramBuildInfo, Handle, Handle, u32, size_t, void*, size_t*)                  \
  CALL(Code, clReleaseProgram, Handle)                                                            \
  CALL(Handle, clCreateKernel, Handle, const char*, Code*)                                        \
  CALL(Code, clSetKernelArg, Handle, u32, size_t, const void*)                                    \
  CALL(Code, clSetKernelArgSVMPointer, Handle, u32, const void*)                                  \
  CALL(Code, clReleaseKernel, Handle)                                                             \
  CALL(Code, clGetEventInfo, Handle, u32, size_t, void*, size_t*)                                 \
  CALL(Code, clReleaseEvent, Handle)                                                              \
  CALL(Code, clEnqueueNDRangeKernel, Handle, Handle, u32, const size_t*, const size_t*,           \
       const size_t*, u32, const Handle*, Handle*)                                                \
  CALL(Code, clEnqueueWriteBuffer, Handle, Handle, u32, size_t, size_t, const void*, u32,         \
       const Handle*, Handle*)                                                                    \
  CALL(Code, clEnqueueReadBuffer, Handle, Handle, u32, size_t, size_t, void*, u32, const Handle*, \
       Handle*)                                                                                   \
  CALL(void*, clEnqueueMapBuffer, Handle, Handle, u32, u64, size_t, size_t, u32, const Handle*,   \
       Handle*, Code*)                                                                            \
  CALL(Code, clEnqueueUnmapMemObject, Handle, Handle, void*, u32, const Handle*, Handle*)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a type and a member's name.
#define HEADRACE_DECLARE_OPENCL_CALL(Result, name, ...) Result (*name)(__VA_ARGS__);

struct Loader {
  // NOLINTNEXTLINE(readability-identifier-naming): OpenCL's own names.
  HEADRACE_OPENCL_CALLS(HEADRACE_DECLARE_OPENCL_CALL)
};

// Throws `Absent`.
const Loader& loader();

// Throws `Error` with the message "cannot ACTION: REASON".
void check(Code code, const char* action);

}  // namespace headrace::detail::opencl
