// Pins the host's side of large copies, and checks the GPU memory that a user lends.
#include "backend/cuda/gpu_memory.hpp"

#include <headrace/error.hpp>

#include "backend/cuda/allocation.hpp"
#include "backend/gpu_arrays.hpp"

namespace headrace::detail {

// Pinned memory is copied several times as fast. Pinning takes milliseconds, which small copies
// never win back.
Memory GpuMemory::allocate_for_copies(u64 bytes) const {
  constexpr u64 least_pinned = u64{1} << 20;
  if (bytes < least_pinned) return allocate_array(bytes);
  try {
    return gpu_.allocate_host(bytes);
  } catch (const Error&) {
    return allocate_array(bytes);
  }
}

// Addresses are unified, so the memory may be another GPU's.
std::string GpuMemory::problem_reading(const void* from, u64 bytes) const {
  const Gpu::Context context(gpu_);
  const Allocation known(from);
  const u64 offset = bit_cast<CUdeviceptr>(from) - known.start;
  return known.type == CU_MEMORYTYPE_DEVICE && bytes <= known.bytes - offset ? "" : not_gpu_memory;
}

// No context is current yet, so it asks only for what does not depend on one.
std::shared_ptr<const TeamMemory> gpu_memory_at(const void* address) {
  unsigned type = 0;
  int ordinal = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, names.size()> values{&type, &ordinal};
  check(driver().cuPointerGetAttributes(names.size(), names.data(), values.data(),
                                        bit_cast<CUdeviceptr>(address)),
        "look the memory up");
  if (type != CU_MEMORYTYPE_DEVICE) return nullptr;
  return std::make_shared<GpuMemory>(Gpu::get(u32(ordinal)));
}

}  // namespace headrace::detail
