// The entry point of a plan's cooperative kernel. Its last block is the supervisor
// (supervisor_block.hpp), and each of the others runs a role, or only fills a cluster up. The words
// are listed in lease.hpp.
#pragma once

#include <headrace/detail/engine/fused_chain.hpp>
#include <headrace/detail/engine/relay_and_rewindow.hpp>
#include <headrace/detail/engine/role_loop.hpp>
#include <headrace/detail/engine/supervisor_block.hpp>
#include <headrace/detail/team/warp_and_block.hpp>

namespace headrace::detail {

// What the host writes into constant memory: each role's layout, then the views of each role's
// input and output rings.
template <u32 Roles, u32 Ends>
struct KernelTables {
  RoleLayout role_layouts[Roles];
  RingView ends[Ends];
};

// Where a role's layout and its first ring lie in the tables.
template <u32 Role, u32 FirstEnd>
struct RolePlace {
  static constexpr u32 role = Role;
  static constexpr u32 first_end = FirstEnd;
};

// The code of one role, or of several that are alike, in the order of their blocks.
template <class Unit, class Config, class Stages, class First, class... Others>
struct RoleEntry {
  // Runs this block's role. False if that has other code.
  template <class Table>
  HEADRACE_FN static bool serve(const Table& tables, const Lease& lease, u8* shared) {
    u32 role = First::role;
    u32 first_end = First::first_end;
    ((gpu::block_number() >= tables.role_layouts[Others::role].first_block
          ? void((role = Others::role, first_end = Others::first_end))
          : void()),
     ...);
    const RoleLayout& role_layout = tables.role_layouts[role];
    const u32 block = gpu::block_number() - role_layout.first_block;
    if (block >= role_layout.teams() * role_layout.units) return false;
    if (gpu::thread_number() < Unit::size()) {
      u32 reduction_phase = 0;
      const RingView* rings = tables.ends + first_end;
      const Config config{role_layout, rings, rings + Config::in_rings()};
      RoleLoop<Config, Unit, Stages>(config, {}, lease, Unit(&reduction_phase), block, shared)
          .serve();
    }
    return true;
  }
};

template <class... Entries, class Table>
HEADRACE_FN void serve_grid(const Lease& lease, HostCommands* commands, const Table& tables) {
  if (commands == nullptr) return;  // a launch that only makes the driver get ready
  if (gpu::block_number() == gpu::blocks_in_grid() - 1) {
    if (gpu::thread_number() == 0) SupervisorBlock(lease, commands).serve();
    return;
  }
  // A launch may wait for seconds behind other work, long past a stop. It must then touch nothing.
  GridSignals& signals = *lease.signals;
  if (gpu::thread_number() == 0) add_relaxed(&signals.arrived.value, 1);
  const auto is_admitted = [&] {
    return load_relaxed<Scope::gpu>(&signals.admitted.value) == lease.number;
  };
  const auto is_turned_away = [&] {
    if (lease.wait_unless_stopped(is_admitted)) return false;
    fence(Scope::gpu);
    return !is_admitted();
  };
  if (gpu::sync_block_any(gpu::thread_number() == 0 && is_turned_away())) return lease.depart();
  extern __shared__ __align__(32) u8 dynamic_shared[];
  u8* shared = gpu::kept_in_register(dynamic_shared);
  (void)(Entries::serve(tables, lease, shared) || ...);
  lease.depart();
}

}  // namespace headrace::detail
