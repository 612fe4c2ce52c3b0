// Keeps dropped blocks by size, each with an event for every stream that may still use it.
#include "backend/cuda/gpu_pool.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/memory_pool.hpp"

namespace headrace::detail {
namespace {

// Smaller blocks are cut from allocations of this size, which stay until the pool and all its
// blocks have gone.
constexpr u64 slab_bytes = u64{2} << 20;
// Of the larger ones, it keeps this much, or two blocks if those are more.
constexpr u64 most_spare_bytes = u64{256} << 20;

class CudaPool final : public GpuPool, public std::enable_shared_from_this<CudaPool> {
 public:
  explicit CudaPool(Gpu& gpu) : gpu_(gpu), stream_(gpu.new_stream(true)) {}

  std::unique_ptr<Block> allocate(std::size_t bytes) override {
    const u64 capacity = MemoryPool::capacity_for(bytes);
    return std::make_unique<PooledBlock>(shared_from_this(), take(capacity));
  }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes, std::size_t count,
            std::size_t stride) const override {
    const Gpu::Context context(gpu_);
    CUDA_MEMCPY2D rows{};  // NOLINT(*-invalid-enum-default-initialization): they are set below.
    rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    rows.srcDevice = reinterpret_cast<CUdeviceptr>(from);
    rows.dstDevice = reinterpret_cast<CUdeviceptr>(to);
    rows.srcPitch = stride;
    rows.dstPitch = rows.WidthInBytes = bytes;
    rows.Height = count;
    const char* action = "copy a result on the GPU";
    check(count == 1 || stride == bytes
              ? driver().cuMemcpyAsync(rows.dstDevice, rows.srcDevice, count * bytes, stream_.get())
              : driver().cuMemcpy2DAsync(&rows, stream_.get()),
          action);
    check(driver().cuStreamSynchronize(stream_.get()), action);
  }

 private:
  struct Spare {
    Memory memory;
    u64 capacity;
    std::vector<std::shared_ptr<CUevent_st>> last_uses = {};
  };

  class PooledBlock final : public Block {
   public:
    PooledBlock(std::shared_ptr<CudaPool> pool, Spare spare)
        : pool_(std::move(pool)), spare_(std::move(spare)) {}
    PooledBlock(const PooledBlock&) = delete;
    PooledBlock& operator=(const PooledBlock&) = delete;
    ~PooledBlock() override { pool_->give_back(std::move(spare_), streams_); }

    std::byte* data() const override { return reinterpret_cast<std::byte*>(spare_.memory.get()); }
    void use_on(CUstream_st* stream) override {
      const std::scoped_lock lock(pool_->mutex_);
      if (std::ranges::count(streams_, stream) == 0) streams_.push_back(stream);
    }

   private:
    std::shared_ptr<CudaPool> pool_;
    Spare spare_;
    std::vector<CUstream> streams_;
  };

  Spare take(u64 capacity) {
    const Gpu::Context context(gpu_);
    const auto has_passed = [](const auto& event) {
      return driver().cuEventQuery(event.get()) == CUDA_SUCCESS;
    };
    std::unique_lock lock(mutex_);
    if (std::deque<Spare>& spares = spares_[capacity];
        !spares.empty() && std::ranges::all_of(spares.front().last_uses, has_passed)) {
      Spare spare = std::move(spares.front());
      spares.pop_front();
      if (capacity >= slab_bytes) spare_bytes_ -= capacity;
      return spare;
    }
    lock.unlock();
    const Memory slab = gpu_.allocate_device(std::max(capacity, slab_bytes));
    lock.lock();
    for (u64 at = capacity; at + capacity <= slab_bytes; at += capacity)
      spares_[capacity].push_front({Memory(slab, slab.get() + at), capacity});
    return {slab, capacity};
  }

  // Memory that is not kept is freed, and a free waits for all of the GPU's work.
  void give_back(Spare spare, const std::vector<CUstream>& streams) noexcept try {
    const Gpu::Context context(gpu_);
    for (u64 i = 0; i < streams.size(); ++i) {
      if (i == spare.last_uses.size()) {
        CUevent event = nullptr;
        check(driver().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event");
        spare.last_uses.push_back(gpu_.own(event, driver().cuEventDestroy));
      }
      check(driver().cuEventRecord(spare.last_uses[i].get(), streams[i]), "record an event");
    }
    std::vector<Spare> surplus;  // freed after the lock is released
    const std::scoped_lock lock(mutex_);
    const u64 capacity = spare.capacity;
    spares_[capacity].push_back(std::move(spare));
    if (capacity < slab_bytes) return;
    spare_bytes_ += capacity;
    for (auto size = spares_.lower_bound(slab_bytes); size != spares_.end(); ++size) {
      auto& [each, spares] = *size;
      for (; spare_bytes_ > most_spare_bytes && spares.size() > (each == capacity ? 2 : 0);
           spares.pop_front()) {
        surplus.push_back(std::move(spares.front()));
        spare_bytes_ -= each;
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the block is then freed.
  }

  Gpu& gpu_;
  std::shared_ptr<CUstream_st> stream_;
  std::mutex mutex_;
  std::map<u64, std::deque<Spare>> spares_;  // by capacity, the oldest first
  u64 spare_bytes_ = 0;                      // of those that are no part of a slab
};

}  // namespace

std::shared_ptr<GpuPool> make_gpu_pool(Gpu& gpu) { return std::make_shared<CudaPool>(gpu); }

}  // namespace headrace::detail
