// One launch of the cooperative grid. Its last block is the steward, which alone listens to the
// host's orders and to the clock; the others take roles. The words are listed in lease.hpp.
#pragma once

#include <headrace/detail/engine/connection_stages.hpp>
#include <headrace/detail/engine/fused_chain.hpp>
#include <headrace/detail/engine/role_loop.hpp>
#include <headrace/detail/team/warp_and_block.hpp>

namespace headrace::detail {

class SupervisorBlock {
 public:
  HEADRACE_FN SupervisorBlock(const Lease& lease, HostCommands* commands)
      : lease_(lease),
        commands_(commands),
        all_blocks_(lease.number * (gpu::blocks_in_grid() - 1)) {}

  // It stays until the last block has gone, also after a stop, so that it can still trap.
  HEADRACE_FN void serve() {
    keep_time();
    while (read(lease_.control->departed) < all_blocks_) poll_commands();
  }

 private:
  HEADRACE_FN static u64 read(const PaddedWord& word) {
    return load_relaxed<Scope::gpu>(&word.value);
  }

  HEADRACE_FN void keep_time() {
    GridSignals& control = *lease_.control;
    do {
      if (!poll_commands()) return;
    } while (read(control.arrived) < all_blocks_);
    store_relaxed<Scope::gpu>(&control.admitted.value, lease_.number);
    store_relaxed<Scope::system>(&commands_->begun.value, lease_.number);

    // An overdue lease ends just after a record, when the next is furthest away, or after a grace.
    const u64 begun_ns = now_ns();
    u64 last_result = 0;
    while (read(control.departed) < all_blocks_) {
      if (!poll_commands()) return;
      const u64 age_ns = now_ns() - begun_ns;
      const u64 latest = read(control.last_result);
      if (age_ns < lease_ns_) {
        last_result = latest;
      } else if (latest != last_result || age_ns - lease_ns_ >= lease_ns_ / 16) {
        store_relaxed<Scope::gpu>(&control.expired.value, lease_.number);
        return;
      }
    }
  }

  // Reads the orders now and then, which leaves the bus to the teams. False after a stop.
  HEADRACE_FN bool poll_commands() {
    constexpr u64 interval_ns = 50'000;
    if (now_ns() - polled_ns_ < interval_ns) return true;
    polled_ns_ = now_ns();
    lease_ns_ = lease_.poll_commands(*commands_);
    if (lease_ns_ == HostCommands::trap) gpu::trap();
    return lease_ns_ != HostCommands::stop;
  }

  const Lease& lease_;
  HostCommands* commands_;
  u64 all_blocks_;
  u64 polled_ns_ = 0;
  u64 lease_ns_ = never;
};

// What the host writes into constant memory: each role's wiring, then each role's inlets and
// outlets.
template <u32 Roles, u32 Ends>
struct KernelTables {
  RoleLayout role_layouts[Roles];
  RingView ends[Ends];
};

// A role as the entry point lists it.
template <class Unit, class Config, class Stages>
struct RoleEntry {
  static constexpr u32 ends = Config::in_rings() + Config::out_rings();

  // Serves if `block` is one of this role's. Otherwise counts those off it and returns false.
  HEADRACE_FN static bool serve(const RoleLayout& role_layout, const RingView* rings,
                                const Lease& lease, u32& block, u8* shared) {
    const u32 blocks = role_layout.teams() * role_layout.units;
    if (block >= blocks) {
      block -= blocks;
      return false;
    }
    if (gpu::thread_number() < Unit::size()) {
      u32 turn = 0;
      const Config config{role_layout, rings, rings + Config::in_rings()};
      RoleLoop<Config, Unit, Stages>(config, {}, lease, Unit(&turn), block, shared).serve();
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
  GridSignals& control = *lease.control;
  if (gpu::thread_number() == 0) add_relaxed(&control.arrived.value, 1);
  const auto is_admitted = [&] {
    return load_relaxed<Scope::gpu>(&control.admitted.value) == lease.number;
  };
  if (gpu::sync_block_any(gpu::thread_number() == 0 && !lease.wait_unless_stopped(is_admitted)))
    return lease.depart();
  extern __shared__ __align__(sizeof(StageHeader)) u8 dynamic_shared[];
  u8* shared = gpu::kept_in_register(dynamic_shared);
  u32 block = gpu::block_number();
  const RoleLayout* role_layout = tables.role_layouts;
  const RingView* rings = tables.ends;
  (Entries::serve(*role_layout++, (rings += Entries::ends) - Entries::ends, lease, block, shared) ||
   ...);
  lease.depart();
}

}  // namespace headrace::detail
