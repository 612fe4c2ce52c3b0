// The memory of arrays on a GPU, which `GpuArray` in _gpu_array.py shares with other libraries.
#pragma once

#include <headrace/gpu_pool.hpp>

#include "native.hpp"

namespace headrace::python {

struct GpuMemory {
  GpuMemory(const std::byte* first, std::uint32_t gpu, nb::object lender)
      : address(first), device(gpu), owners{std::move(lender)} {}
  GpuMemory(std::unique_ptr<GpuPool::Block> own, std::uint32_t gpu)
      : address(own->data()), device(gpu), block(std::move(own)) {}
  GpuMemory(GpuMemory&&) noexcept = default;
  GpuMemory(const GpuMemory&) = delete;
  GpuMemory& operator=(const GpuMemory&) = delete;

  const std::byte* address;
  std::uint32_t device;
  std::vector<nb::object> owners;  // of the memory, or of the streams that the block is used on
  // A large block may be freed, which waits for the GPU.
  FreedWithoutGil<std::unique_ptr<GpuPool::Block>> block{nullptr};
};

// Makes `GpuArray`s of one type. It needs the GIL, and runs no Python code, in which a signal's
// handler could raise.
class GpuArrays {
 public:
  GpuArrays(nb::object dtype, std::uint32_t device);

  struct Array {
    nb::object object;
    std::byte* memory;
  };
  Array allocate(nb::handle shape, std::size_t bytes) const;
  nb::object view(nb::handle shape, const std::byte* address, nb::object lender) const;
  GpuPool& pool() const { return **pool_; }

 private:
  nb::object array_of(nb::handle shape, GpuMemory memory) const;

  nb::object dtype_;
  nb::object type_ = nb::module_::import_("headrace._gpu_array").attr("GpuArray");
  std::uint32_t device_;
  FreedWithoutGil<std::shared_ptr<GpuPool>> pool_;
};

}  // namespace headrace::python
