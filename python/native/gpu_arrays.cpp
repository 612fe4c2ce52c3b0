// Makes arrays on a GPU, and their DLPack capsules.
#include "gpu_arrays.hpp"

#include <nanobind/ndarray.h>

namespace headrace::python {
namespace {

// The capsule keeps the memory alive.
nb::object capsule_of(nb::handle_t<GpuMemory> self, std::uint8_t code, std::uint8_t bits,
                      const std::vector<std::size_t>& shape) {
  const auto& memory = nb::cast<const GpuMemory&>(self);
  return nb::cast(nb::ndarray<>(const_cast<std::byte*>(memory.address), shape.size(), shape.data(),
                                self, nullptr, {code, bits, 1}, nb::device::cuda::value,
                                int(memory.device)));
}

}  // namespace

GpuArrays::GpuArrays(nb::object dtype, std::uint32_t device)
    : dtype_(std::move(dtype)), device_(device), pool_([&] {
        const WithoutGil released;
        return GpuPool::open(device);
      }()) {}

GpuArrays::Array GpuArrays::allocate(nb::handle shape, std::size_t bytes) const {
  std::unique_ptr<GpuPool::Block> block = [&] {
    const WithoutGil released;
    return pool().allocate(bytes);
  }();
  std::byte* memory = block->data();
  return {array_of(shape, {std::move(block), device_}), memory};
}

nb::object GpuArrays::view(nb::handle shape, const std::byte* address, nb::object lender) const {
  return array_of(shape, {address, device_, std::move(lender)});
}

nb::object GpuArrays::array_of(nb::handle shape, GpuMemory memory) const {
  nb::object array =
      nb::steal(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type_.ptr()), 0));
  if (!array) throw nb::python_error();
  array.attr("shape") = shape;
  array.attr("dtype") = dtype_;
  array.attr("_memory") = nb::cast(std::move(memory));
  return array;
}

void bind_gpu_arrays(nb::module_& module) {
  nb::class_<GpuMemory>(module, "GpuMemory")
      .def("__init__",
           [](GpuMemory* self, std::uintptr_t address, std::uint32_t device) {
             new (self) GpuMemory(reinterpret_cast<std::byte*>(address), device, nb::none());
           })
      .def("address", [](const GpuMemory& self) { return std::uintptr_t(self.address); })
      .def("device", [](const GpuMemory& self) { return self.device; })
      .def(
          "use_on",
          [](GpuMemory& self, std::uintptr_t stream, nb::object owner) {
            if (!*self.block) return;
            (*self.block)->use_on(reinterpret_cast<CUstream_st*>(stream));
            if (!owner.is_none()) self.owners.push_back(std::move(owner));
          },
          nb::arg(), nb::arg().none())
      .def("capsule", capsule_of);
}

}  // namespace headrace::python
