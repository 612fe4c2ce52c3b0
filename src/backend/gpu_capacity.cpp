// Turns a run's `budget` and a GPU's size into the planner's limits.
#include "backend/gpu_capacity.hpp"

#include <algorithm>
#include <headrace/error.hpp>

#include "base/text.hpp"

namespace headrace::detail {

// Each block counts as a whole multiprocessor, and one is the supervisor block. With none to spare,
// the plan asks for the least, and `Gpu::Reservation` then refuses it with the reason.
Capacity gpu_capacity(const RunOptions& options, const GpuSize& gpu) {
  const auto [multiprocessors, free, shared_bytes] = gpu;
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
          .shared_bytes = shared_bytes - engine_shared_bytes};
}

std::string grid_text(const Plan& plan, u32 grid) {
  const u32 units = plan.units_on(grid);
  const u32 threads = grid == 1 ? plan.units_on(0) : 0;
  return std::to_string(units == 0 ? 0 : units + 1) + " blocks" +
         (threads == 0 ? "" : ", " + counted(threads, "thread") + " on the CPU");
}

}  // namespace headrace::detail
