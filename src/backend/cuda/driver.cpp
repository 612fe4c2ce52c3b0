// Loads libcuda, and turns its error codes into exceptions.
#include "backend/cuda/driver.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "backend/cuda/executor.hpp"
#include "base/load_symbol.hpp"

// cuda.h maps a call's name to the version of it that the header describes, so the name is
// expanded before it becomes text.
#define HEADRACE_TEXT_OF(name) #name
#define HEADRACE_LOAD_CALL(name) \
  load_symbol<CudaAbsent>(library, HEADRACE_TEXT_OF(name), calls.name, "the CUDA installation");

namespace headrace::detail {
namespace {

constexpr const char* driver_library = "libcuda.so.1";

// After one of these, every call in the process gives it again.
constexpr std::array lasting_errors{
    CUDA_ERROR_ILLEGAL_ADDRESS,       CUDA_ERROR_LAUNCH_TIMEOUT,      CUDA_ERROR_ASSERT,
    CUDA_ERROR_HARDWARE_STACK_ERROR,  CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,          CUDA_ERROR_LAUNCH_FAILED};

std::string reason_for(const Driver& calls, CUresult result) {
  const char* reason = nullptr;
  calls.cuGetErrorString(result, &reason);
  return reason != nullptr ? reason : "CUDA error " + std::to_string(result);
}

Driver load_driver() {
  void* library = dlopen(driver_library, RTLD_NOW);
  if (library == nullptr) throw CudaAbsent("no NVIDIA driver was found");
  if (const auto version = driver_version(); version && *version / 1000 < oldest_cuda) {
    throw CudaAbsent("the NVIDIA driver runs only CUDA " + std::to_string(*version / 1000) + "." +
                     std::to_string(*version % 1000 / 10) + "; install driver 525 or later");
  }
  Driver calls{};
  HEADRACE_DRIVER_CALLS(HEADRACE_LOAD_CALL)
  if (const CUresult result = calls.cuInit(0); result != CUDA_SUCCESS) {
    throw CudaAbsent(reason_for(calls, result));
  }
  return calls;
}

}  // namespace

std::optional<int> driver_version() {
  void* library = dlopen(driver_library, RTLD_NOW);
  if (library == nullptr) return std::nullopt;
  const auto ask =
      reinterpret_cast<decltype(&cuDriverGetVersion)>(dlsym(library, "cuDriverGetVersion"));
  int version = 0;
  if (ask == nullptr || ask(&version) != CUDA_SUCCESS) return std::nullopt;
  return version;
}

const Driver& driver() {
  static const Driver calls = load_driver();
  return calls;
}

void check(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const std::string reason = reason_for(driver(), result);
  if (std::ranges::count(lasting_errors, result) != 0) {
    throw DeviceFault(reason);
  }
  throw Error(std::string("cannot ") + action + ": " + reason);
}

}  // namespace headrace::detail
