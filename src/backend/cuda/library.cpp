#include "backend/cuda/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/executor.hpp"
#include "backend/load_call.hpp"
#include "plan/text.hpp"

// cuda.h maps a call's name to the version of it that the header describes, so the name is
// expanded before it becomes text.
#define HEADRACE_TEXT_OF(name) #name
#define HEADRACE_LOAD_CALL(name) \
  load_call<CudaAbsent>(library, HEADRACE_TEXT_OF(name), calls.name, "the CUDA installation");

namespace headrace::detail {
namespace {

// A driver runs the code of any NVRTC whose major version is not above its own. Every call that is
// loaded here has the same name and meaning in both of these, whichever the headers are from.
struct CudaRelease {
  int major;
  const char* extra;  // of the Python package
};
constexpr std::array<CudaRelease, 2> cuda_releases{{{13, "nvrtc"}, {12, "nvrtc12"}}};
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

// The newest CUDA that the driver runs, as 1000 * major + 10 * minor. This starts no GPU.
std::optional<int> driver_version() {
  void* library = dlopen(driver_library, RTLD_NOW);
  if (library == nullptr) return std::nullopt;
  const auto ask =
      reinterpret_cast<decltype(&cuDriverGetVersion)>(dlsym(library, "cuDriverGetVersion"));
  int version = 0;
  if (ask == nullptr || ask(&version) != CUDA_SUCCESS) return std::nullopt;
  return version;
}

Driver load_driver() {
  void* library = dlopen(driver_library, RTLD_NOW);
  if (library == nullptr) throw CudaAbsent("no NVIDIA driver was found");
  if (const auto version = driver_version();
      version && *version / 1000 < cuda_releases.back().major) {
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

// Where NVRTC may lie off the loader's path, in the order of the search.
std::vector<std::string> nvrtc_folders(int major) {
  std::vector<std::string> folders;
  if (const char* named = secure_getenv("HEADRACE_NVRTC_PATH")) {
    for (const std::string_view folder : split(named, ":")) folders.emplace_back(folder);
  }
  folders.emplace_back(HEADRACE_NVRTC_DIR);
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = secure_getenv(variable); toolkit != nullptr && *toolkit != 0) {
      folders.push_back(std::string(toolkit) + "/lib64");
    }
  }
  folders.insert(folders.end(),
                 {"/usr/local/cuda/lib64", "/usr/local/cuda-" + std::to_string(major) + "/lib64",
                  "/opt/cuda/lib64"});
  std::erase(folders, "");
  return folders;
}

void* open_nvrtc(int major) {
  const std::string name = "libnvrtc.so." + std::to_string(major);
  if (void* library = dlopen(name.c_str(), RTLD_NOW)) return library;
  for (const std::string& folder : nvrtc_folders(major)) {
    if (void* library = dlopen((folder + "/" + name).c_str(), RTLD_NOW)) return library;
  }
  return nullptr;
}

// NVRTC opens this library by its name, and some releases do not look in their own folder. If it
// is not there either, the loader's path may still have it.
void open_builtins(const Nvrtc& calls) {
  int major = 0;
  int minor = 0;
  Dl_info place{};
  if (calls.nvrtcVersion(&major, &minor) != NVRTC_SUCCESS ||
      dladdr(reinterpret_cast<void*>(calls.nvrtcVersion), &place) == 0) {
    return;
  }
  const std::string name =
      "libnvrtc-builtins.so." + std::to_string(major) + "." + std::to_string(minor);
  dlopen(std::filesystem::path(place.dli_fname).replace_filename(name).c_str(), RTLD_NOW);
}

// Without a driver, kernels are only compiled, and any release will do.
Nvrtc load_nvrtc() {
  const std::optional<int> version = driver_version();
  const bool is_older = version && *version / 1000 == cuda_releases.back().major;
  const CudaRelease wanted = is_older ? cuda_releases.back() : cuda_releases.front();
  for (const CudaRelease& release : cuda_releases) {
    void* library = release.major <= wanted.major ? open_nvrtc(release.major) : nullptr;
    if (library == nullptr) continue;
    Nvrtc calls{};
    HEADRACE_NVRTC_CALLS(HEADRACE_LOAD_CALL)
    open_builtins(calls);
    return calls;
  }
  const std::string major = std::to_string(wanted.major);
  throw CudaAbsent("libnvrtc.so." + major + (is_older ? ", which this driver needs," : "") +
                   " was not found; install a CUDA " + major +
                   " toolkit or, for Python, headrace[" + wanted.extra +
                   "], or name its folder in HEADRACE_NVRTC_PATH");
}

}  // namespace

const Driver& driver() {
  static const Driver calls = load_driver();
  return calls;
}

const Nvrtc& nvrtc() {
  static const Nvrtc calls = load_nvrtc();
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

void check(nvrtcResult result, const char* action) {
  if (result == NVRTC_SUCCESS) return;
  throw Error(std::string("cannot ") + action + ": " + nvrtc().nvrtcGetErrorString(result));
}

}  // namespace headrace::detail
