// Allocates a plan's memory, and assigns an address to every ring and to each role's state.
#pragma once

#include <bit>
#include <functional>
#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/engine/stage_call.hpp>
#include <mutex>
#include <vector>

#include "plan/plan.hpp"

namespace headrace::detail {

// The address of every part of a plan. With allocators that have no memory, the addresses mean
// nothing, but the sizes are right.
struct PlanAddresses {
  // What all teams of one processor share: the CPU, or a GPU.
  struct GridAddresses {
    GridSignals* control;
    StageLogView stage_log;
  };

  // `pinned` hands out pinned host memory, for what both the host and teams touch. `device` hands
  // out each grid's device memory for the rest, which for the CPU is the heap.
  PlanAddresses(const Plan& plan, BumpAllocator& pinned, std::vector<BumpAllocator>& device);

  std::vector<GridAddresses> grids;  // by grid
  std::vector<RingLayout> rings;
  std::vector<RoleLayout> role_layouts;     // by role; a source or a sink has only counters
  std::vector<std::vector<RingView>> ends;  // by role: its input rings, then its output rings
  std::vector<StageHeader> stage_headers;   // by node
};

// How much memory a plan needs.
struct Footprint {
  u64 pinned_bytes;
  std::vector<u64> device_bytes;  // by grid
  std::vector<u64> ring_bytes;
  std::vector<u64> array_bytes;  // by grid: of the parameters that a run starts with
};

// The bytes allocated for an array, rounded up so that a later one of a similar size can reuse
// them.
inline u64 array_capacity(u64 bytes) { return std::bit_ceil(greater<u64>(bytes, 4096)); }

Footprint footprint_of(const Plan& plan);

// Gives zeroed memory that both the host and every team can reach, at the same address.
using Allocator = std::function<Memory(u64 bytes)>;

// A back end keeps this alive for as long as any team may touch it. Teams can start once a
// `ParameterVersions` has written the parameters.
class PlanLayout {
 public:
  // `team_memories` has the CPU's, and then one for each GPU's grid.
  PlanLayout(Plan planned, const Allocator& allocate,
             std::vector<std::shared_ptr<const TeamMemory>> team_memories);

  const TeamMemory& team_memory(const RolePlan& role) const {
    return *team_memories_.at(role.grid);
  }
  // As the CPU sees a role.
  RuntimeConfig config_of(u32 role) const {
    const RingView* ends = addresses.ends[role].data();
    return {addresses.role_layouts[role], ends, ends + plan.roles[role].in_rings.size()};
  }
  // Memory for the role's teams, which is not zeroed and lasts as long as this layout. For one
  // thread at a time.
  u8* allocate(const RolePlan& role, u64 bytes);
  // Keeps something alive for as long as this layout. For any thread.
  void keep(std::shared_ptr<void> thing);

  // The position of the first record that a role has not sent whole, and whether it has ended.
  u64 produced(u32 role) const;
  bool ended(u32 role) const;
  // The number of the last lease that all of a role's teams have left.
  u64 last_lease_left(u32 role) const;

  const Plan plan;

 private:
  PlanAddresses lay_out(const Allocator& allocate);
  void prepare(u32 index) const;

  std::vector<std::shared_ptr<const TeamMemory>> team_memories_;
  std::vector<Memory> memory_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> kept_;

 public:
  const PlanAddresses addresses;
};

}  // namespace headrace::detail
