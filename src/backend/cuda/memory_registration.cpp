// Pins host buffers, and checks device buffers for GPUDirect RDMA, by which a board such as a
// digitizer writes them.
#include "backend/cuda/memory_registration.hpp"

#include <unistd.h>

#include "backend/cuda/allocation.hpp"

namespace headrace::detail {
namespace {

class HostRegistration final : public MemoryRegistration {
 public:
  explicit HostRegistration(Gpu& gpu) : gpu_(gpu) {}

  Memory allocate(u64 bytes) const override {
    return gpu_.allocate_host(round_up<u64>(bytes, getpagesize()));
  }

  // Runs that register the same memory share its pin. What the user has pinned stays theirs.
  std::shared_ptr<void> register_range(u8* memory, u64 bytes) const override {
    const std::scoped_lock lock(mutex);
    const Gpu::BlockingCallScope scope(gpu_);
    const auto address = bit_cast<CUdeviceptr>(memory);
    const Allocation known(memory);
    if (known.type == CU_MEMORYTYPE_DEVICE || known.managed != 0) {
      throw InputError("this is not the host's memory; set `buffers` to gpu");
    }
    if (known.type != 0 && !known.holds(bytes)) {
      throw InputError("only a part of this memory is pinned; register all of it at once");
    }
    std::shared_ptr<void> pin;
    if (known.type == 0) {
      check(driver().cuMemHostRegister(memory, bytes,
                                       CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_PORTABLE),
            "pin the memory, which must be ordinary, writable and not yet registered");
      (*pins)[address] = pin = std::shared_ptr<void>(memory, [&gpu = gpu_](void* pinned) {
        const std::scoped_lock unpinning(mutex);
        const Gpu::BlockingCallScope scope(gpu);
        driver().cuMemHostUnregister(pinned);
        pins->erase(bit_cast<CUdeviceptr>(pinned));
      });
    } else if (const auto found = pins->find(known.start); found != pins->end()) {
      pin = found->second.lock();
      if (!pin) throw Error("another run is still letting this memory go; register it again later");
    }
    if (Allocation(memory).on_gpu != address) {
      throw AddressMismatch(gpu_.name() + " cannot reach this memory at its own address");
    }
    return pin;
  }

  void stop_sharing(const std::shared_ptr<void>& registered) const override {
    const std::scoped_lock lock(mutex);
    const auto found = pins->find(bit_cast<CUdeviceptr>(registered.get()));
    if (found != pins->end()) found->second.reset();
  }

 private:
  static inline std::recursive_mutex mutex;
  // Never destroyed: a run may still be ending while the process exits.
  static inline auto* const pins = new std::map<CUdeviceptr, std::weak_ptr<void>>;

  Gpu& gpu_;
};

class DeviceRegistration final : public MemoryRegistration {
 public:
  explicit DeviceRegistration(Gpu& gpu)
      : gpu_(gpu),
        is_ordered_(gpu.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >=
                    CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER),
        can_flush_((gpu.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) &
                    CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST) != 0) {}

  // Whole pages of its own, which a board's driver can map.
  Memory allocate(u64 bytes) const override {
    return gpu_.allocate_device(round_up(bytes, u64{2} << 20));
  }

  std::shared_ptr<void> register_range(u8* memory, u64 bytes) const override {
    if (!sees_peer_writes()) {
      throw InputError(gpu_.name() +
                       " can neither order nor flush a board's writes, so stages could read stale "
                       "samples; set `buffers` to host");
    }
    const Gpu::BlockingCallScope scope(gpu_);
    const Allocation known(memory);
    if (known.type != CU_MEMORYTYPE_DEVICE || known.managed != 0 ||
        u32(known.ordinal) != gpu_.ordinal() || !known.holds(bytes)) {
      throw InputError("this memory is not within one allocation on GPU " +
                       std::to_string(gpu_.ordinal()) + "; check it, or set `buffers` to host");
    }
    // A copy must be over before a board writes the same place. Memory that is mapped by hand has
    // no such attribute, and needs none.
    const unsigned synchronous = 1;
    driver().cuPointerSetAttribute(&synchronous, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, known.on_gpu);
    return {};
  }

  int export_dma_buf(u8* memory, u64 bytes) const override {
    if (gpu_.attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) == 0) {
      throw Error("the driver of " + gpu_.name() +
                  " offers no dma-buf; give the board the address");
    }
    const auto address = bit_cast<CUdeviceptr>(memory);
    if (address % getpagesize() != 0) {
      throw InputError("a dma-buf must start at a page; use `allocate`");
    }
    const Gpu::BlockingCallScope scope(gpu_);
    int descriptor = -1;
    check(driver().cuMemGetHandleForAddressRange(&descriptor, address,
                                                 round_up<u64>(bytes, getpagesize()),
                                                 CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0),
          "export the memory as a dma-buf");
    return descriptor;
  }

  std::shared_ptr<void> make_current() const override {
    return std::make_shared<Gpu::Context>(gpu_);
  }

  // No board can write to a GPU without GPUDirect RDMA, and CUDA orders its own writes.
  bool sees_peer_writes() const override {
    return is_ordered_ || can_flush_ ||
           gpu_.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED) == 0;
  }

  void flush() const override {
    if (is_ordered_ || !can_flush_) return;
    const Gpu::Context context(gpu_);
    check(driver().cuFlushGPUDirectRDMAWrites(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                              CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER),
          "flush a board's writes");
  }

 private:
  Gpu& gpu_;
  bool is_ordered_;
  bool can_flush_;
};

}  // namespace

std::shared_ptr<const MemoryRegistration> make_registration(Gpu& gpu, bool on_device) {
  if (on_device) return std::make_shared<DeviceRegistration>(gpu);
  return std::make_shared<HostRegistration>(gpu);
}

}  // namespace headrace::detail
