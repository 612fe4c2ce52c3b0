// One GPU, as all runs of this process share it.
#pragma once

#include <atomic>
#include <headrace/detail/engine/lease.hpp>
#include <headrace/status.hpp>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "backend/cuda/driver.hpp"
#include "base/memory.hpp"

namespace headrace::detail {

class Gpu {
 public:
  // These objects last as long as the process. The primary context is opened if it is new, or has
  // been reset. Throws `CudaAbsent`.
  static Gpu& get(u32 ordinal);

  const std::string& name() const { return name_; }
  u32 ordinal() const { return ordinal_; }
  CUdevice device() const { return device_; }
  int attribute(CUdevice_attribute which) const;
  int architecture() const { return architecture_; }
  u32 multiprocessors() const { return multiprocessors_; }
  u32 free_multiprocessors() const;
  // The most shared memory that a block may have.
  u32 shared_bytes() const { return shared_bytes_; }

  // Whether the driver ends kernels that run for seconds, as it does under a display.
  bool has_watchdog() const { return has_watchdog_; }

  // Whether NVIDIA's Multi-Process Service shares it among programs. Drivers before CUDA 12.3 do
  // not say.
  bool is_under_mps() const;

  // Lets this GPU's kernels use the other's memory. False if the two do not allow that.
  bool enable_peer_access(const Gpu& peer);

  // Makes the GPU's context current on this thread while it lives.
  class Context {
   public:
    explicit Context(const Gpu& gpu);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context();

   private:
    const Driver& calls_ = driver();
  };

  // While one exists, all grids on this GPU take short leases, even those whose lease is long or
  // endless.
  class ShortLeases {
   public:
    explicit ShortLeases(Gpu& gpu);
    ShortLeases(const ShortLeases&) = delete;
    ShortLeases& operator=(const ShortLeases&) = delete;
    ~ShortLeases();

   private:
    Gpu& gpu_;
  };

  // While one exists, and no `ShortLeases`, all grids on this GPU take leases of this length. That
  // carries them over a call which keeps their next launches out of the driver.
  class LongLeases {
   public:
    LongLeases(Gpu& gpu, Duration length);
    LongLeases(const LongLeases&) = delete;
    LongLeases& operator=(const LongLeases&) = delete;
    ~LongLeases();

   private:
    Gpu& gpu_;
    std::multiset<u64>::iterator request_;
  };

  // `ShortLeases` and a `Context`, around calls that may wait for running kernels, such as a free
  // or a module load. Where launches block, any call may wait.
  class BlockingCallScope {
   public:
    explicit BlockingCallScope(Gpu& gpu) : short_leases_(gpu), context_(gpu) {}

   private:
    ShortLeases short_leases_;
    Context context_;
  };

  // Reserves multiprocessors for a grid, and is the only writer of its `HostCommands::lease_ns`.
  // Throws `Error` if the grid does not fit beside the others.
  class Reservation {
   public:
    Reservation(Gpu& gpu, u32 blocks, HostCommands& commands, Duration lease_length);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    // `HostCommands::stop` or `HostCommands::trap`. A trap is never taken back.
    void send_command(u64 ending);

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
              const BlockingCallScope scope(*this);
              release(owned);
            }};
  }

  // Why there is no room for so many bytes of its memory, or nothing if there is.
  std::string memory_shortage(u64 bytes) const;
  // Pinned host memory, which the GPU reaches at the same address.
  Memory allocate_host(u64 bytes);
  // Not zeroed, and not for the host to touch.
  Memory allocate_device(u64 bytes);
  // A non-blocking stream, which waits for no other. An urgent one's launches overtake those that
  // wait for room.
  std::shared_ptr<CUstream_st> new_stream(bool is_urgent = false);

 private:
  struct ResidentGrid {
    u32 blocks;
    u64 lease_ns;
  };

  explicit Gpu(u32 ordinal);
  void open_context();
  void write_commands() const;

  u32 ordinal_;
  CUdevice device_ = 0;
  std::atomic<CUcontext> context_ = nullptr;
  std::string name_;
  int architecture_;
  u32 multiprocessors_;
  u32 shared_bytes_;
  bool has_watchdog_;

  mutable std::mutex mutex_;  // never held across a CUDA call
  std::map<HostCommands*, ResidentGrid> grids_;
  u32 taken_ = 0;
  u32 short_lease_requests_ = 0;
  std::multiset<u64> long_leases_ns_;
};

}  // namespace headrace::detail
