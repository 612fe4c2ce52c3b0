// Asks the driver what memory an address lies in.
#pragma once

#include <array>
#include <headrace/detail/platform/arithmetic.hpp>

#include "backend/cuda/driver.hpp"

namespace headrace::detail {

// The allocation or registration that an address lies in. All zeros for pageable memory.
struct Allocation {
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  CUdeviceptr on_gpu = 0;  // the address itself, as kernels see it
  CUdeviceptr start = 0;
  std::size_t bytes = 0;

  explicit Allocation(const void* address) {
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, names.size()> values{&type, &managed, &ordinal, &on_gpu, &start, &bytes};
    check(driver().cuPointerGetAttributes(names.size(), names.data(), values.data(),
                                          bit_cast<CUdeviceptr>(address)),
          "look the memory up");
  }

  bool holds(u64 count) const { return on_gpu - start + count <= bytes; }
};

}  // namespace headrace::detail
