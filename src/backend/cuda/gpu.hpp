// One GPU, as all runs of this process share it.
#pragma once

#include <atomic>
#include <headrace/detail/engine/lease.hpp>
#include <headrace/status.hpp>
#include <map>
#include <mutex>
#include <string>

#include "backend/cuda/driver.hpp"
#include "base/memory.hpp"

namespace headrace::detail {

class Gpu {
 public:
  // Cards last as long as the process. The primary context is opened if it is new, or has been
  // reset. Throws `CudaAbsent`.
  static Gpu& get(u32 ordinal);

  const std::string& name() const { return name_; }
  u32 ordinal() const { return ordinal_; }
  CUdevice device() const { return device_; }
  int attribute(CUdevice_attribute which) const;
  int architecture() const { return architecture_; }
  u32 multiprocessors() const { return multiprocessors_; }
  u32 free_multiprocessors() const;
  // The most that a block may have.
  u32 shared_bytes() const { return shared_bytes_; }

  // Whether the driver ends kernels that run for seconds, as it does under a display.
  bool has_watchdog() const { return has_watchdog_; }

  // Whether NVIDIA's Multi-Process Service shares it among programs. Drivers before CUDA 12.3 do
  // not say.
  bool is_under_mps() const;

  // Lets this card's kernels use the other's memory. False if the two do not allow that.
  bool reach_into(const Gpu& peer);

  // Makes the card's context current on this thread while it lives.
  class Context {
   public:
    explicit Context(const Gpu& gpu);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context();

   private:
    const Driver& calls_ = driver();
  };

  // Grids on a long or endless lease take short ones while it lives.
  class Haste {
   public:
    explicit Haste(Gpu& gpu);
    Haste(const Haste&) = delete;
    Haste& operator=(const Haste&) = delete;
    ~Haste();

   private:
    Gpu& gpu_;
  };

  // Both, for calls that may wait for running kernels, such as a free or a module load. Where
  // launches block, any call may.
  class Turn {
   public:
    explicit Turn(Gpu& gpu) : haste_(gpu), context_(gpu) {}

   private:
    Haste haste_;
    Context context_;
  };

  // A grid's hold on multiprocessors, and the only writer of its orders. Throws `Error` if the grid
  // does not fit beside the others.
  class Tenancy {
   public:
    Tenancy(Gpu& gpu, u32 blocks, HostCommands& commands, Duration term);
    Tenancy(const Tenancy&) = delete;
    Tenancy& operator=(const Tenancy&) = delete;
    ~Tenancy();

    // `HostCommands::stop` or `HostCommands::trap`. A trap is never taken back.
    void order(u64 ending);

   private:
    Gpu& gpu_;
    HostCommands& commands_;
  };

  // The id of the primary context, or 0 once a reset has destroyed that.
  u64 context_id() const;

  // Has the driver `release` the handle at the end, unless a reset has already destroyed it. Its
  // value may by then belong to something new.
  template <class T, class Release>
  std::shared_ptr<T> own(T* handle, Release release) {
    return {handle, [this, release, id = context_id()](T* owned) {
              if (context_id() != id) return;
              const Turn turn(*this);
              release(owned);
            }};
  }

  // Why there is no room for so many bytes of its memory, or nothing if there is.
  std::string shortage(u64 bytes) const;
  // Pinned host memory, which the GPU reaches at the same address.
  Memory allocate_host(u64 bytes);
  // Not zeroed, and not for the host to touch.
  Memory allocate_device(u64 bytes);
  // One that waits for no other.
  std::shared_ptr<CUstream_st> new_stream();

 private:
  struct Tenant {
    u32 blocks;
    u64 lease_ns;
  };

  explicit Gpu(u32 ordinal);
  void open_context();
  void write_orders() const;

  u32 ordinal_;
  CUdevice device_ = 0;
  std::atomic<CUcontext> context_ = nullptr;
  std::string name_;
  int architecture_;
  u32 multiprocessors_;
  u32 shared_bytes_;
  bool has_watchdog_;

  mutable std::mutex mutex_;  // never held across a CUDA call
  std::map<HostCommands*, Tenant> tenants_;
  u32 taken_ = 0;
  u32 hastes_ = 0;
};

}  // namespace headrace::detail
