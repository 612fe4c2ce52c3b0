// Gives each role its grid, and once the teams are known, each grid its threads and clusters.
#include <algorithm>
#include <map>

#include "plan/plan.hpp"
#include "plan/shared_memory_budget.hpp"

namespace headrace::detail {
namespace {

// More warps hide more latency, but have half the registers. On an H200 that paid for one long
// range in a block, and cost a frame's lanes and a search by several blocks.
constexpr u64 wide_range = 4096;
constexpr u64 wide_share = 32768;
// So much of a matrix is read from the GPU's memory, whose speed takes 64 KiB of loads in flight.
constexpr u64 wide_matrix_bytes = 256 * 1024;
constexpr u32 wide_threads = 512;

// How many more grids a GPU can have. Each costs a supervisor block, which the roles must spare.
u32 spare_grids(const Plan& plan, u32 gpu, const Capacity& capacity) {
  u64 least = 0;
  for (const RolePlan& role : plan.roles) {
    const Placement& asked = role.requested;
    if (role.gpu != gpu) continue;
    least += u64{std::max(asked.team_size, 1U)} * std::max(asked.lanes, 1U) *
             std::max(asked.replicas, 1U);
  }
  return u32(std::min<u64>(capacity.side_grids,
                           capacity.most_units - lesser<u64>(least, capacity.most_units)));
}

// A small block passes its barriers sooner, and a large one moves more.
u32 usual_threads(const Plan& plan, u32 grid) {
  const auto is_small = [&](const EndPlan& end) {
    const RingSpec& spec = plan.rings[end.ring].spec;
    return spec.mode.is_queue() || spec.is_small();
  };
  const auto has_large_ring = [&](const RolePlan& role) {
    return role.grid == grid && !role.warp && role.requested_threads == 0 &&
           (role.has(Trait::exchanges) || !std::ranges::all_of(role.in_rings, is_small) ||
            !std::ranges::all_of(role.out_rings, is_small));
  };
  return std::ranges::any_of(plan.roles, has_large_ring) ? 256 : 128;
}

// Wide blocks halve the registers of all threads in their grid, so they are kept from a grid whose
// stages may need them all.
bool is_wide(const Plan& plan, const RolePlan& role) {
  const auto needs_registers = [&](const RolePlan& other) {
    return other.grid == role.grid && (other.has(Trait::exchanges) || plan.has_users_stage(other));
  };
  const bool gains =
      role.work_per_unit >= (role.ranged && role.units == 1 ? wide_range : wide_share) ||
      matrix_bytes(plan, role) >= wide_matrix_bytes * role.lanes * role.units;
  return !role.takes_any_length && gains && std::ranges::none_of(plan.roles, needs_registers);
}

}  // namespace

// A lease ends only once every block of its grid has left, so a slow stage holds up all the others.
// The GPU's first grid is therefore for the main path, or if that has no role there, for the first
// side branch. The other branches take the further grids in turn.
void form_grids(Plan& plan, const Machine& machine) {
  for (u32 gpu = 0; gpu <= plan.gpus(); ++gpu) plan.grids.push_back({gpu});
  for (u32 gpu = 1; gpu <= plan.gpus(); ++gpu) {
    std::map<u32, u32> grids;  // by branch
    for (const RolePlan& role : plan.roles) {
      if (role.gpu == gpu) grids[plan.branch_of(role)] = gpu;
    }
    if (grids.empty()) continue;
    const auto first = u32(plan.grids.size());
    const u32 count =
        std::min(spare_grids(plan, gpu, machine.capacity(gpu)), u32(grids.size() - 1));
    plan.grids.resize(first + count, {gpu});
    u32 turn = 0;
    for (auto side = std::next(grids.begin()); count != 0 && side != grids.end(); ++side)
      side->second = first + turn++ % count;
    for (RolePlan& role : plan.roles) {
      if (role.gpu == gpu) role.grid = grids[plan.branch_of(role)];
    }
  }
}

void choose_threads(Plan& plan) {
  for (RolePlan& role : plan.roles) {
    if (!role.on_gpu()) continue;
    role.threads = role.requested_threads != 0 ? role.requested_threads
                   : role.warp                 ? 32
                   : is_wide(plan, role)       ? wide_threads
                                               : usual_threads(plan, role.grid);
  }
}

// All clusters of a grid have one size: that of its largest team which can be one. A side branch's
// grid has none, since those that found no room would keep multiprocessors from the main path.
void form_clusters(Plan& plan, const Machine& machine) {
  const auto can_be_cluster = [&](const RolePlan& role) {
    return role.is_mirrored() && role.grid == role.gpu && role.has(Trait::all_shared) &&
           role.units <= machine.capacity(role.gpu).cluster_blocks;
  };
  for (const RolePlan& role : plan.roles) {
    u32& blocks = plan.grids[role.grid].cluster_blocks;
    if (can_be_cluster(role)) blocks = std::max(blocks, role.units);
  }
  for (RolePlan& role : plan.roles) {
    if (can_be_cluster(role) && role.units == plan.grids[role.grid].cluster_blocks)
      role.traits |= Trait::clustered;
  }
}

}  // namespace headrace::detail
