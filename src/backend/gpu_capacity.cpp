// Turns a run's `budget` and a GPU's size into the planner's limits.
#include "backend/gpu_capacity.hpp"

#include <algorithm>
#include <cstdlib>
#include <headrace/error.hpp>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

// The driver has eight hardware queues, unless it is told otherwise. Grids that share one take
// turns, so half are left for the first grid, the copies and the program's own streams.
u32 side_grids() {
  const auto number = [](const char* name, u32 usual) {
    const char* text = secure_getenv(name);
    return text != nullptr ? to_number<u32>(text).value_or(usual) : usual;
  };
  if (number("CUDA_LAUNCH_BLOCKING", 0) != 0) return 0;
  return std::clamp(number("CUDA_DEVICE_MAX_CONNECTIONS", 8), 2U, 32U) / 2 - 1;
}

}  // namespace

// Each block counts as a whole multiprocessor, and one is the supervisor block. With none to spare,
// the plan asks for the least, and `Gpu::Reservation` then refuses it with the reason.
Capacity gpu_capacity(const RunOptions& options, const GpuSize& gpu) {
  const auto [multiprocessors, free, shared_bytes, has_clusters] = gpu;
  // A launch that finds no room for its clusters must be overtaken, on another hardware queue.
  const bool uses_clusters = has_clusters && side_grids() != 0 && options.mode == Mode::resident &&
                             secure_getenv("HEADRACE_NO_CLUSTERS") == nullptr;
  if (options.budget == 1) {
    throw InputError("a `budget` of 1 is too small for a GPU; give 2 multiprocessors or more");
  }
  const u32 budget =
      std::min(options.budget != 0 ? options.budget : multiprocessors / 2, multiprocessors);
  const u32 spare = std::min(multiprocessors - multiprocessors / 16, free);
  return {.units = std::max(std::min(budget, free), 2U) - 1,
          .most_units = std::max(budget, 2U) - 1,
          .samples_per_unit = 8192,
          .samples_per_lane = 32,
          .replica_units = 16,
          .samples_per_share = 2048,
          .spare_units = options.budget != 0 ? 0 : std::max(spare, 1U) - 1,
          .shared_bytes = shared_bytes - engine_shared_bytes,
          .side_grids = side_grids(),
          .cluster_blocks = uses_clusters ? 16U : 0U,
          .has_bulk_copy = has_clusters,
          .slice_bytes = std::min(shared_bytes / 3, 64U * 1024)};
}

std::string blocks_text(const Plan& plan, u32 gpu) {
  u32 blocks = 0;
  u32 grids = 0;
  for (u32 grid = 1; grid < plan.grids.size(); ++grid) {
    if (plan.grids[grid].gpu != gpu || plan.units_on(grid) == 0) continue;
    blocks += plan.units_on(grid) + 1;
    ++grids;
  }
  const u32 threads = gpu == 1 ? plan.units_on(0) : 0;
  return std::to_string(blocks) + " blocks" + (grids > 1 ? " in " + counted(grids, "grid") : "") +
         (threads == 0 ? "" : ", " + counted(threads, "thread") + " on the CPU");
}

}  // namespace headrace::detail
