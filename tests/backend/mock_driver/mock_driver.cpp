// The mock's implementation of the CUDA driver API. It is built as libcuda.so.1.
#include "mock_driver.hpp"

#include <cuda.h>

#include <cstdlib>
#include <cstring>
#include <functional>
#include <headrace/detail/engine/lease.hpp>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace {

using headrace::detail::HostCommands;
using headrace::detail::Lease;

struct Allocation {
  std::size_t bytes;
  unsigned type;
  CUdeviceptr on_gpu;
};

using Graph = std::vector<std::function<void()>>;

// A CUDA stream. It knows the host commands of the grid that was launched on it.
struct Queue {
  HostCommands* commands = nullptr;
  Graph* capture = nullptr;
  bool has_broken_capture = false;
};

headrace::test::MockCard card;
std::atomic<const HostCommands*> last_commands = nullptr;
std::mutex mutex;  // for the next three
std::map<CUdeviceptr, Allocation> handles;
unsigned long long context_id = 0;
bool is_active = false;

template <class Handle>
CUresult give(Handle* handle, std::size_t bytes, unsigned type = 0) {
  const std::scoped_lock lock(mutex);
  if (!is_active) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  void* memory = std::aligned_alloc(4096, (bytes + 4095) / 4096 * 4096);
  std::memset(memory, 0, bytes);
  *handle = reinterpret_cast<Handle>(memory);
  const auto address = reinterpret_cast<CUdeviceptr>(memory);
  handles[address] = {bytes, type, address};
  if (type == CU_MEMORYTYPE_DEVICE) card.device_bytes += bytes;
  if (type == CU_MEMORYTYPE_HOST) card.pinned_bytes += bytes;
  return CUDA_SUCCESS;
}

template <class Handle>
CUresult take_back(Handle handle) {
  const std::scoped_lock lock(mutex);
  if (handles.erase(reinterpret_cast<CUdeviceptr>(handle)) == 0) ++card.dead_handles_used;
  return CUDA_SUCCESS;
}

template <class T, class Value>
CUresult answer(T* to, Value value) {
  *to = T(value);
  return CUDA_SUCCESS;
}

CUresult copy(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
  return CUDA_SUCCESS;
}

int attribute(int which) {
  constexpr int mps_enabled = 133;
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 132;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 227 * 1024;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED: return card.takes_peer_writes;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING: return 100 * card.orders_peer_writes;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS: return card.flushes_peer_writes;
    case mps_enabled: return card.is_under_mps;
    default: return 0;
  }
}

}  // namespace

headrace::test::MockCard& headrace::test::mock_card() { return card; }

void headrace::test::reset_mock_card() {
  const std::scoped_lock lock(mutex);
  handles.clear();
  is_active = false;
}

// cuda.h gives these their linkage and their versioned names.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return answer(version, CUDA_VERSION); }
CUresult cuGetErrorString(CUresult result, const char** text) {
  return answer(text, result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the mock's error");
}

CUresult cuDeviceGetCount(int* count) { return answer(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceGetName(char* name, int, CUdevice) { return copy(name, "Mock", 5); }
CUresult cuDeviceGetPCIBusId(char*, int, CUdevice) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) { return answer(can, 0); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  return answer(value, attribute(which));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  if (card.context_error != 0) return CUresult(card.context_error);
  const std::scoped_lock lock(mutex);
  if (!is_active) ++context_id;
  is_active = true;
  return answer(context, &context_id);
}
CUresult cuCtxGetId(CUcontext, unsigned long long* id) {
  const std::scoped_lock lock(mutex);
  return is_active ? answer(id, context_id) : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}
CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext*) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxEnablePeerAccess(CUcontext, unsigned) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  *total = std::size_t{1} << 34;
  return answer(free, card.free_bytes.load());
}
CUresult cuMemAlloc(CUdeviceptr* memory, std::size_t bytes) {
  if (bytes <= card.free_bytes) return give(memory, bytes, CU_MEMORYTYPE_DEVICE);
  ++card.failed_allocations;
  return CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemHostAlloc(void** memory, std::size_t bytes, unsigned) {
  if (const HostCommands* commands = last_commands) {
    const std::size_t lease_ns = __atomic_load_n(&commands->lease_ns.value, __ATOMIC_RELAXED);
    card.longest_lease_ns = std::max(lease_ns, card.longest_lease_ns.load());
  }
  return give(memory, bytes, CU_MEMORYTYPE_HOST);
}
CUresult cuMemHostRegister(void* memory, std::size_t bytes, unsigned) {
  const std::scoped_lock lock(mutex);
  const auto address = reinterpret_cast<CUdeviceptr>(memory);
  handles[address] = {bytes, CU_MEMORYTYPE_HOST, card.pins_at_another_address ? 4096 : address};
  return CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr memory) { return take_back(memory); }
CUresult cuMemFreeHost(void* memory) { return take_back(memory); }
CUresult cuMemHostUnregister(void* memory) { return take_back(memory); }
CUresult cuMemGetHandleForAddressRange(void*, CUdeviceptr, std::size_t, CUmemRangeHandleType,
                                       unsigned long long) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuPointerSetAttribute(const void*, CUpointer_attribute, CUdeviceptr) {
  return CUDA_SUCCESS;
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values,
                                CUdeviceptr address) {
  const std::scoped_lock lock(mutex);
  const auto next = handles.upper_bound(address);
  if (next == handles.begin()) return CUDA_SUCCESS;
  const auto& [start, found] = *std::prev(next);
  for (unsigned i = 0; i < count && address - start < found.bytes; ++i) {
    const auto put = [&](CUpointer_attribute name, auto value) {
      if (names[i] == name) copy(values[i], &value, sizeof value);
    };
    put(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, found.type);
    put(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, found.on_gpu + (address - start));
    put(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start);
    put(CU_POINTER_ATTRIBUTE_RANGE_SIZE, found.bytes);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream) {
  return copy(reinterpret_cast<void*>(to), from, bytes);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream) {
  return copy(to, reinterpret_cast<void*>(from), bytes);
}
// This is a kernel, which would wait for room on the card.
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, std::size_t bytes, CUstream) {
  std::memset(reinterpret_cast<void*>(to), byte, bytes);
  return card.is_occupied ? CUDA_ERROR_TIMEOUT : CUDA_SUCCESS;
}
CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget,
                                    CUflushGPUDirectRDMAWritesScope) {
  ++card.flushes;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void*) { return give(module, 64 << 10); }
CUresult cuModuleUnload(CUmodule module) { return take_back(module); }
CUresult cuModuleGetFunction(CUfunction* kernel, CUmodule module, const char*) {
  return answer(kernel, module);
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t*, CUmodule module, const char*) {
  return answer(address, module);
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) {
  return answer(value, 0);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, std::size_t) {
  return answer(blocks, 1);
}

// The mock has no room for a cluster, so it launches none.
CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction, const CUlaunchConfig*) {
  return answer(clusters, 0);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig*, CUfunction, void**, void**) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

// An event never passes if it was recorded on the busy stream, until that is another.
CUresult cuEventCreate(CUevent* event, unsigned) { return give(event, sizeof(CUstream)); }
CUresult cuEventDestroy(CUevent event) { return take_back(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return answer(reinterpret_cast<CUstream*>(event), stream);
}
CUresult cuEventQuery(CUevent event) {
  return *reinterpret_cast<void**>(event) == card.busy_stream ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

// Copies are the only work that the mock can do, or capture.
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  const auto work = [=] {
    copy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
  };
  Graph* capture = reinterpret_cast<Queue*>(stream)->capture;
  capture != nullptr ? capture->push_back(work) : work();
  return CUDA_SUCCESS;
}
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* rows, CUstream stream) {
  for (std::size_t row = 0; row < rows->Height; ++row) {
    cuMemcpyAsync(rows->dstDevice + row * rows->dstPitch, rows->srcDevice + row * rows->srcPitch,
                  rows->WidthInBytes, stream);
  }
  return CUDA_SUCCESS;
}
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return answer(&reinterpret_cast<Queue*>(stream)->capture, new Graph);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  Queue& queue = *reinterpret_cast<Queue*>(stream);
  Graph* capture = std::exchange(queue.capture, nullptr);
  if (!std::exchange(queue.has_broken_capture, false)) return answer(graph, capture);
  delete capture;
  return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return answer(executable, new Graph(*reinterpret_cast<Graph*>(graph)));
}
CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
  for (const auto& work : *reinterpret_cast<Graph*>(executable)) work();
  return CUDA_SUCCESS;
}
CUresult cuGraphDestroy(CUgraph graph) {
  delete reinterpret_cast<Graph*>(graph);
  return CUDA_SUCCESS;
}
CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return cuGraphDestroy(reinterpret_cast<CUgraph>(executable));
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned, int) {
  return give(stream, sizeof(Queue));
}
CUresult cuStreamDestroy(CUstream stream) { return take_back(stream); }
CUresult cuStreamSynchronize(CUstream stream) {
  Queue& queue = *reinterpret_cast<Queue*>(stream);
  if (queue.capture == nullptr) return CUDA_SUCCESS;
  queue.has_broken_capture = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuLaunchCooperativeKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,
                                   unsigned, unsigned, CUstream stream, void** arguments) {
  if (static_cast<const Lease*>(arguments[0])->number != 1) return CUDA_SUCCESS;
  HostCommands* commands = reinterpret_cast<Queue*>(stream)->commands =
      *static_cast<HostCommands**>(arguments[1]);
  last_commands = commands;
  __atomic_store_n(&commands->begun.value, 1, __ATOMIC_RELAXED);
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  if (const HostCommands* commands = reinterpret_cast<Queue*>(stream)->commands) {
    const auto lease_ns = __atomic_load_n(&commands->lease_ns.value, __ATOMIC_RELAXED);
    if (lease_ns == HostCommands::trap) card.was_trapped = card.has_faulted = true;
    if (card.has_faulted) return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (lease_ns != HostCommands::stop || card.is_occupied) return CUDA_ERROR_NOT_READY;
  }
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// For tests in Python, which cannot reach `card`.
extern "C" void leave_free(std::size_t bytes) { card.free_bytes = bytes; }
