// Allocates a GPU's device memory, and copies to and from it.
#pragma once

#include "backend/cuda/gpu.hpp"

namespace headrace::detail {

// Copies run beside a running kernel, unless the driver has given both streams one hardware queue.
class GpuMemory final : public TeamMemory {
 public:
  explicit GpuMemory(Gpu& gpu) : gpu_(gpu), stream_(gpu.new_stream()) {}

  Memory allocate(u64 bytes) const override {
    Memory memory = gpu_.allocate_device(bytes);
    zero(memory.get(), bytes);
    return memory;
  }

  // Setting memory may be a kernel's first launch, which waits for those that are running.
  void zero(void* memory, u64 bytes) const override {
    const Gpu::BlockingCallScope scope(gpu_);
    finish(driver().cuMemsetD8Async(bit_cast<CUdeviceptr>(memory), 0, bytes, stream_.get()));
  }

  Memory reserve(u64 bytes) const override { return gpu_.allocate_device(bytes); }

  void write(void* to, const void* from, u64 bytes) const override {
    const Gpu::BlockingCallScope scope(gpu_);
    finish(driver().cuMemcpyHtoDAsync(bit_cast<CUdeviceptr>(to), from, bytes, stream_.get()));
  }

  void write_word(u64* to, u64 value) const override { write(to, &value, sizeof value); }

  void read(void* to, const void* from, u64 bytes) const override {
    const Gpu::BlockingCallScope scope(gpu_);
    finish(driver().cuMemcpyDtoHAsync(to, bit_cast<CUdeviceptr>(from), bytes, stream_.get()));
  }

  Memory allocate_for_copies(u64 bytes) const override;
  std::string problem_reading(const void* from, u64 bytes) const override;

 private:
  void finish(CUresult begun) const {
    check(begun, "reach the GPU's memory");
    check(driver().cuStreamSynchronize(stream_.get()), "reach the GPU's memory");
  }

  Gpu& gpu_;
  std::shared_ptr<CUstream_st> stream_;
};

}  // namespace headrace::detail
