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

// A role as the entry point lists it.
template <class Unit, class Config, class Stages>
struct RoleEntry {
  static constexpr u32 ends = Config::in_rings() + Config::out_rings();

  // Runs the role if `block` is one of its blocks. Otherwise subtracts their number from `block`,
  // and returns false.
  HEADRACE_FN static bool serve(const RoleLayout& role_layout, const RingView* rings,
                                const Lease& lease, u32& block, u8* shared) {
    const u32 blocks = role_layout.teams() * role_layout.units;
    if (block >= blocks) {
      block -= blocks;
      return false;
    }
    if (gpu::thread_number() < Unit::size()) {
      u32 reduction_phase = 0;
      const Config config{role_layout, rings, rings + Config::in_rings()};
      RoleLoop<Config, Unit, Stages>(config, {}, lease, Unit(&reduction_phase), block, shared)
          .serve();
    }
    return true;
  }
};

template <class... Entries, class Table>
HEADRACE_FN void serve_grid(const Lease& lease, HostCommands* commands, const Table& tables) {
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
  u32 block = gpu::block_number();
  const RoleLayout* role_layout = tables.role_layouts;
  const RingView* rings = tables.ends;
  (Entries::serve(*role_layout++, (rings += Entries::ends) - Entries::ends, lease, block, shared) ||
   ...);
  lease.depart();
}

}  // namespace headrace::detail
