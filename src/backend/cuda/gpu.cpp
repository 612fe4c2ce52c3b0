// Opens a GPU, allocates on it, and sets the lease length of every grid that runs on it.
#include "backend/cuda/gpu.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "backend/cuda/executor.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

constexpr int oldest_architecture = 75;
constexpr Duration lease_under_watchdog = std::chrono::milliseconds(250);

std::string allocating(u64 bytes, const char* kind) {
  return "allocate " + bytes_text(bytes) + " of " + kind + " memory";
}

}  // namespace

Gpu& Gpu::get(u32 ordinal) {
  static std::mutex mutex;
  // Never destroyed: a run may still be ending while the process exits.
  static auto* gpus = new std::map<u32, std::unique_ptr<Gpu>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Gpu>& gpu = (*gpus)[ordinal];
  if (!gpu) gpu.reset(new Gpu(ordinal));
  if (gpu->context_id() == 0) gpu->open_context();
  return *gpu;
}

Gpu::Gpu(u32 ordinal) : ordinal_(ordinal) {
  const Driver& calls = driver();
  int count = 0;
  check(calls.cuDeviceGetCount(&count), "count the GPUs");
  if (ordinal >= u32(count)) {
    throw InputError("there is no GPU " + std::to_string(ordinal) + "; set `device` below " +
                     std::to_string(count));
  }
  check(calls.cuDeviceGet(&device_, int(ordinal)), "open the GPU");
  std::array<char, 256> name{};
  check(calls.cuDeviceGetName(name.data(), name.size(), device_), "query the GPU");
  name_ = name.data();
  architecture_ = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  multiprocessors_ = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  shared_bytes_ = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  has_watchdog_ = attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT) != 0 ||
                  secure_getenv("HEADRACE_DISPLAY_WATCHDOG") != nullptr;
  if (architecture_ < oldest_architecture) {
    throw CudaAbsent(name_ + " is older than compute capability 7.5");
  }
  if (attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) == 0 ||
      attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING) == 0) {
    throw CudaAbsent(name_ + " lacks cooperative launches or unified addressing");
  }
}

void Gpu::open_context() {
  CUcontext context = nullptr;
  const CUresult result = driver().cuDevicePrimaryCtxRetain(&context, device_);
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    throw GpuUnavailable("the memory of " + name_ + " is full");
  if (result == CUDA_ERROR_DEVICE_UNAVAILABLE) {
    throw GpuUnavailable("another process holds " + name_ + ", or its compute mode allows none");
  }
  check(result, "open the GPU's context");
  context_ = context;
}

u64 Gpu::context_id() const {
  unsigned long long id = 0;
  return context_ != nullptr && driver().cuCtxGetId(context_, &id) == CUDA_SUCCESS ? id + 1 : 0;
}

bool Gpu::is_under_mps() const {
  constexpr int mps_enabled = 133;  // which older headers lack
  int value = 0;
  driver().cuDeviceGetAttribute(&value, CUdevice_attribute(mps_enabled), device_);
  return value != 0;
}

int Gpu::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device_), "query the GPU");
  return value;
}

u32 Gpu::free_multiprocessors() const {
  const std::scoped_lock lock(mutex_);
  return multiprocessors_ - taken_;
}

bool Gpu::enable_peer_access(const Gpu& peer) {
  if (&peer == this) return true;
  int allowed = 0;
  check(driver().cuDeviceCanAccessPeer(&allowed, device_, peer.device_), "query the GPU");
  if (allowed == 0) return false;
  const BlockingCallScope scope(*this);
  const CUresult result = driver().cuCtxEnablePeerAccess(peer.context_, 0);
  return result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

void Gpu::write_commands() const {
  u64 longest_ns = has_watchdog_ ? lease_under_watchdog.count() : never;
  if (short_lease_requests_ > 0) longest_ns = short_lease.count();
  for (const auto& [commands, grid] : grids_) {
    const bool is_lengthened = short_lease_requests_ == 0 && !long_leases_ns_.empty() &&
                               grid.lease_ns != HostCommands::stop &&
                               grid.lease_ns != HostCommands::trap;
    const u64 lease_ns = is_lengthened ? *long_leases_ns_.rbegin() : grid.lease_ns;
    // The command guards no other data, so the store is relaxed.
    store_relaxed<Scope::system>(&commands->lease_ns.value, std::min(lease_ns, longest_ns));
  }
}

// A failure here shows in the first call that needs the context.
Gpu::Context::Context(const Gpu& gpu) { calls_.cuCtxPushCurrent(gpu.context_); }

Gpu::Context::~Context() {
  CUcontext popped = nullptr;
  calls_.cuCtxPopCurrent(&popped);
}

Gpu::ShortLeases::ShortLeases(Gpu& gpu) : gpu_(gpu) {
  const std::scoped_lock lock(gpu_.mutex_);
  ++gpu_.short_lease_requests_;
  gpu_.write_commands();
}

Gpu::ShortLeases::~ShortLeases() {
  const std::scoped_lock lock(gpu_.mutex_);
  --gpu_.short_lease_requests_;
  gpu_.write_commands();
}

Gpu::LongLeases::LongLeases(Gpu& gpu, Duration length) : gpu_(gpu) {
  const std::scoped_lock lock(gpu_.mutex_);
  request_ = gpu_.long_leases_ns_.insert(length.count());
  gpu_.write_commands();
}

Gpu::LongLeases::~LongLeases() {
  const std::scoped_lock lock(gpu_.mutex_);
  gpu_.long_leases_ns_.erase(request_);
  gpu_.write_commands();
}

Gpu::Reservation::Reservation(Gpu& gpu, u32 blocks, HostCommands& commands, Duration lease_length)
    : gpu_(gpu), commands_(commands) {
  const std::scoped_lock lock(gpu_.mutex_);
  if (gpu_.taken_ + blocks > gpu_.multiprocessors_) {
    throw Error("the run needs " + std::to_string(blocks) +
                " multiprocessors, but other runs hold " + std::to_string(gpu_.taken_) +
                " of the " + std::to_string(gpu_.multiprocessors_) +
                "; stop one, or give them a smaller `budget`");
  }
  gpu_.taken_ += blocks;
  gpu_.grids_[&commands] = {blocks, lease_length == forever ? never : u64(lease_length.count())};
  gpu_.write_commands();
}

Gpu::Reservation::~Reservation() {
  const std::scoped_lock lock(gpu_.mutex_);
  gpu_.taken_ -= gpu_.grids_[&commands_].blocks;
  gpu_.grids_.erase(&commands_);
}

void Gpu::Reservation::send_command(u64 ending) {
  const std::scoped_lock lock(gpu_.mutex_);
  u64& lease_ns = gpu_.grids_[&commands_].lease_ns;
  if (lease_ns != HostCommands::trap) lease_ns = ending;
  gpu_.write_commands();
}

// The driver lets no launch in while it pins, which takes up to a nanosecond a byte.
Memory Gpu::allocate_host(u64 bytes) {
  const LongLeases long_leases(*this, short_lease + Duration(bytes));
  const Context context(*this);
  void* memory = nullptr;
  check(
      driver().cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE),
      (allocating(bytes, "pinned") + " (shorter records or a shallower ring need less)").c_str());
  std::memset(memory, 0, bytes);
  return own(static_cast<u8*>(memory), [](u8* first) { driver().cuMemFreeHost(first); });
}

// The driver hands memory out in pages of 2 MiB, and keeps some for its page tables.
std::string Gpu::memory_shortage(u64 bytes) const {
  constexpr u64 margin = u64{4} << 20;
  const Context context(*this);
  std::size_t free = 0;
  std::size_t total = 0;
  check(driver().cuMemGetInfo(&free, &total), "query the GPU's memory");
  if (bytes + margin <= free) return "";
  return "the memory of " + name_ + " is full (" + bytes_text(free) + " free, " +
         bytes_text(bytes + margin) + " needed)";
}

// An allocation that fails does so only after seconds, if a grid is running.
Memory Gpu::allocate_device(u64 bytes) {
  const BlockingCallScope scope(*this);
  if (const std::string why = memory_shortage(bytes); !why.empty()) throw Error(why);
  CUdeviceptr memory = 0;
  check(driver().cuMemAlloc(&memory, bytes), allocating(bytes, "GPU").c_str());
  return own(bit_cast<u8*>(memory), [memory](u8* /*first*/) { driver().cuMemFree(memory); });
}

std::shared_ptr<CUstream_st> Gpu::new_stream(bool is_urgent) {
  constexpr int greatest_priority = -100;  // which the driver clamps to its own
  const BlockingCallScope scope(*this);
  CUstream stream = nullptr;
  check(driver().cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING,
                                            is_urgent ? greatest_priority : 0),
        "create a stream");
  return own(stream, driver().cuStreamDestroy);
}

}  // namespace headrace::detail
