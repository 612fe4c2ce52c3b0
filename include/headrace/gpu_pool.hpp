// `GpuPool`: GPU memory for results that a program keeps. `cudaFree` would wait for a run's lease.
#pragma once

#include <cstddef>
#include <cstdint>
#include <headrace/launch.hpp>
#include <memory>

namespace headrace {

// For any thread. Its calls throw `Error`.
class GpuPool {
 public:
  // It goes back to its pool when it is dropped.
  class Block {
   public:
    virtual ~Block() = default;

    virtual std::byte* data() const = 0;
    // Keeps the memory from being used again until the stream has done all that it had been given
    // by the time of the drop. The stream must last until then.
    virtual void use_on(CUstream_st* stream) = 0;
  };

  // `device` is as in `RunOptions`.
  static std::shared_ptr<GpuPool> open(std::uint32_t device);
  virtual ~GpuPool() = default;

  // It is not zeroed.
  virtual std::unique_ptr<Block> allocate(std::size_t bytes) = 0;
  // Copies `count` results of `bytes` each, which lie `stride` apart, end to end. It returns when
  // that is done.
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes, std::size_t count,
                    std::size_t stride) const = 0;
};

}  // namespace headrace
