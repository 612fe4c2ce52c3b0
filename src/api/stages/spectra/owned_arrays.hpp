// Memory for the arrays of a transform that is used outside a stage.
#pragma once

#include <cstring>
#include <headrace/detail/engine/cpu_stage_code.hpp>
#include <vector>

#include "base/dtype_info.hpp"

namespace headrace::detail {

class OwnedArrays final : public Derive {
 public:
  // Zeros, which are aligned for any number.
  u8* allocate(u64 bytes) { return pieces_.emplace_back(bytes + 1).data(); }

 private:
  void* make(void* member, Dtype dtype, u32 size, Along /*along*/, u32 columns) override {
    const struct {
      u8* values;
      u32 size;
      u32 columns;
    } array{allocate(u64{size} * size_of(dtype)), size, columns};
    static_assert(sizeof array == sizeof(Array<u8>));
    std::memcpy(member, &array, sizeof array);
    return array.values;
  }

  std::vector<std::vector<u8>> pieces_;
};

}  // namespace headrace::detail
