// The GPU's name and driver version, and copies to it, for code that is built without CUDA.
#include <dlfcn.h>

#include "baselines/runtime.cuh"

namespace headrace::bench {

std::string card_name() {
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, 0));
  return card.name;
}

// Only the driver's management library knows its full version.
std::string driver_version() {
  std::array<char, 96> version{"unknown"};
  if (void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
    const auto start = reinterpret_cast<int (*)()>(dlsym(library, "nvmlInit_v2"));
    const auto ask =
        reinterpret_cast<int (*)(char*, unsigned)>(dlsym(library, "nvmlSystemGetDriverVersion"));
    if (start != nullptr && ask != nullptr && start() == 0) ask(version.data(), version.size());
  }
  return version.data();
}

void copy_to_card(void* to, const void* from, u64 bytes) {
  const auto stream = new_stream();
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream.get()));
  check(cudaStreamSynchronize(stream.get()));
}

}  // namespace headrace::bench
