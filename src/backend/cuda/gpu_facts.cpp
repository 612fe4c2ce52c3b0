// Asks the CUDA driver and NVML about a GPU.
#include "backend/cuda/gpu_facts.hpp"

#include <dlfcn.h>

#include <array>

namespace headrace::detail {
namespace {

// NVIDIA's management library comes with the driver, but its header does not.
class Nvml {
 public:
  static constexpr int success = 0;
  static constexpr int insufficient_size = 7;

  Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
    if (call("nvmlInit_v2") != success) library_ = nullptr;
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() { call("nvmlShutdown"); }

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = library_ != nullptr ? dlsym(library_, name) : nullptr;
    if (function == nullptr) return -1;
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

 private:
  void* library_;
};

void add_management_facts(const Gpu& gpu, GpuFacts& facts) {
  const Nvml nvml;
  std::array<char, 96> text{};
  if (nvml.call("nvmlSystemGetDriverVersion", text.data(), unsigned{text.size()}) ==
      Nvml::success) {
    facts.driver = text.data();
  }
  // The two libraries number the GPUs differently.
  void* device = nullptr;
  if (driver().cuDeviceGetPCIBusId(text.data(), text.size(), gpu.device()) != CUDA_SUCCESS ||
      nvml.call("nvmlDeviceGetHandleByPciBusId_v2", static_cast<const char*>(text.data()),
                &device) != Nvml::success) {
    return;
  }
  const auto number = [&](const char* name) {
    unsigned value = 0;
    return nvml.call(name, device, &value) == Nvml::success ? value : 0;
  };
  facts.link = {number("nvmlDeviceGetCurrPcieLinkGeneration"),
                number("nvmlDeviceGetCurrPcieLinkWidth")};
  facts.best_link = {number("nvmlDeviceGetMaxPcieLinkGeneration"),
                     number("nvmlDeviceGetMaxPcieLinkWidth")};

  // With no room for the list, each call tells its length. This process is among the compute
  // processes.
  u32 processes = 0;
  for (const char* name :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}) {
    unsigned count = 0;
    const int result = nvml.call(name, device, &count, static_cast<void*>(nullptr));
    if (result == Nvml::insufficient_size) processes += count;
    // A container may hide even this one.
    if (processes == 0) return;
  }
  facts.other_processes = processes - 1;
}

}  // namespace

GpuFacts query_gpu_facts(const Gpu& gpu) {
  GpuFacts facts;
  facts.name = gpu.name();
  facts.architecture = gpu.architecture();
  facts.multiprocessors = gpu.multiprocessors();
  facts.has_watchdog = gpu.has_watchdog();
  facts.is_under_mps = gpu.is_under_mps();
  check(driver().cuDriverGetVersion(&facts.cuda_version), "query the driver");
  const Gpu::Context context(gpu);
  std::size_t free = 0;
  check(driver().cuMemGetInfo(&free, &facts.memory_bytes), "query the GPU's memory");
  facts.used_bytes = facts.memory_bytes - free;
  add_management_facts(gpu, facts);
  return facts;
}

}  // namespace headrace::detail
