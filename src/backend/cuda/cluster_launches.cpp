// Sets a launch's cluster attribute, and follows the launches by events.
#include "backend/cuda/cluster_launches.hpp"

#include <thread>
#include <utility>

namespace headrace::detail {
namespace {

// Longer than another run's lease and its two successors, after which a launch may still find room.
constexpr Duration longest_wait_for_room = std::chrono::milliseconds(150);

}  // namespace

ClusterLaunches::ClusterLaunches(Gpu& gpu, KernelLaunch launch, u32 cluster_blocks)
    : gpu_(&gpu), launch_(launch), cluster_blocks_(cluster_blocks) {
  launch_.blocks = round_up(launch.blocks, cluster_blocks);
}

std::optional<ClusterLaunches> ClusterLaunches::prepare(Gpu& gpu, KernelLaunch launch,
                                                        u32 cluster_blocks) {
  const Driver& calls = driver();
  ClusterLaunches launches(gpu, launch, cluster_blocks);
  CUlaunchAttribute attribute{};
  const CUlaunchConfig config = launches.config(attribute, nullptr);
  int clusters = 0;
  if (calls.cuFuncSetAttribute(launch.kernel, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                               1) != CUDA_SUCCESS ||
      calls.cuOccupancyMaxActiveClusters(&clusters, launch.kernel, &config) != CUDA_SUCCESS ||
      u32(clusters) * cluster_blocks < config.gridDimX) {
    return {};
  }
  for (std::shared_ptr<CUevent_st>& end : launches.ends_) {
    CUevent event = nullptr;
    check(calls.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event");
    end = gpu.own(event, calls.cuEventDestroy);
  }
  return launches;
}

CUlaunchConfig ClusterLaunches::config(CUlaunchAttribute& attribute, CUstream stream) const {
  attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  attribute.value.clusterDim = {cluster_blocks_, 1, 1};
  return {launch_.blocks, 1, 1, launch_.threads, 1, 1, launch_.shared_bytes, stream, &attribute, 1};
}

void ClusterLaunches::launch(u64 number, CUstream stream, void** arguments) const {
  CUlaunchAttribute attribute{};
  const CUlaunchConfig with_clusters = config(attribute, stream);
  check(driver().cuLaunchKernelEx(&with_clusters, launch_.kernel, arguments, nullptr),
        "launch the kernel");
  check(driver().cuEventRecord(end_of(number), stream), "launch the kernel");
}

bool ClusterLaunches::has_ended(u64 number) const {
  const CUresult result = number == 0 ? CUDA_SUCCESS : driver().cuEventQuery(end_of(number));
  if (result == CUDA_ERROR_NOT_READY) return false;
  check(result, "keep the kernel running");
  return true;
}

bool ClusterLaunches::is_stuck(u64 begun) {
  if (!has_ended(begun)) return false;
  if (std::exchange(waiting_after_, begun) != begun) waiting_since_ = Clock::now();
  return Clock::now() - waiting_since_ > longest_wait_for_room;
}

void ClusterLaunches::cancel(HostCommands& commands) const {
  const Gpu::ShortLeases short_leases(*gpu_);
  store_in_order(&commands.cancelled.value, 1);
  const u64 placed = load_in_order(&commands.placed.value);
  while (!has_ended(placed)) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

}  // namespace headrace::detail
