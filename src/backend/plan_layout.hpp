// Allocates a plan's memory, and assigns an address to every ring and to each role's state.
#pragma once

#include <functional>
#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/engine/stage_call.hpp>
#include <mutex>
#include <vector>

#include "backend/run_memory.hpp"
#include "plan/plan.hpp"

namespace headrace::detail {

// The address of every part of a plan. With allocators that have no memory, the addresses mean
// nothing, but the sizes are right.
struct PlanAddresses {
  // Where the stages of one branch log, on one processor.
  struct BranchLog {
    u32 branch;
    u32 gpu;
    StageLogView view;
  };

  // `pinned` hands out pinned host memory, for what both the host and teams touch. `device` hands
  // out each GPU's device memory for the rest, which for the CPU is the heap.
  PlanAddresses(const Plan& plan, BumpAllocator& pinned, std::vector<BumpAllocator>& device);

  // By grid: a pair, of which launches with clusters use the second.
  std::vector<GridSignals*> signals;
  std::vector<HostCommands*> commands;  // by grid, and only for a GPU's
  std::vector<BranchLog> stage_logs;
  std::vector<RingLayout> rings;
  std::vector<RoleLayout> role_layouts;     // by role; a source or a sink has only counters
  std::vector<std::vector<RingView>> ends;  // by role: its input rings, then its output rings
  std::vector<StageHeader> stage_headers;   // by node
};

// How much memory a plan needs.
struct Footprint {
  u64 pinned_bytes;
  std::vector<u64> device_bytes;  // the CPU's, and then by GPU
  std::vector<u64> ring_bytes;
  std::vector<u64> array_bytes;  // likewise: of the parameters that a run starts with
};

Footprint footprint_of(const Plan& plan);

// A back end keeps this alive for as long as any team may touch it. Teams can start once a
// `ParameterVersions` has written the parameters.
class PlanLayout {
 public:
  PlanLayout(Plan planned, std::shared_ptr<RunMemory> memory);

  const TeamMemory& team_memory(const RolePlan& role) const {
    return run_memory->team_memory(role.gpu);
  }
  // As the CPU sees a role.
  RuntimeConfig config_of(u32 role) const {
    const RingView* ends = addresses.ends[role].data();
    return {addresses.role_layouts[role], ends, ends + plan.roles[role].in_rings.size()};
  }
  // Keeps something alive for as long as this layout. For any thread.
  void keep(std::shared_ptr<void> thing);

  // The position of the first record that a role has not sent whole, and whether it has ended.
  u64 produced(u32 role) const;
  bool ended(u32 role) const;
  // For a role without replicas: whether each of its lanes has ended.
  bool has_ended_in_all_lanes(u32 role) const;
  // Whether it has sent all its last results, if its stages give any.
  bool is_flushed(u32 role) const;
  // For an uneven role or a sink: the position of the first record on an input that it has not
  // taken.
  u64 consumed(u32 role, u32 in_ring) const;
  // The number of the last lease that all of a role's teams have left.
  u64 last_lease_left(u32 role) const;

  const Plan plan;
  const std::shared_ptr<RunMemory> run_memory;
  // Another plan has taken over, and this one's teams answer no more.
  std::atomic<bool> is_retired = false;

 private:
  PlanAddresses lay_out();
  void prepare(u32 index) const;
  // The least value of one of the counters among a role's teams.
  u64 least_of(u32 role, const std::function<u64(const TeamCounters&)>& read) const;

  std::vector<Memory> memory_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> kept_;

 public:
  const PlanAddresses addresses;
};

}  // namespace headrace::detail
