// The grid's extra block, which times the lease and passes the host's commands on. No other block
// reads the clock or those commands. The words that it reads and writes are listed in lease.hpp.
#pragma once

#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/platform/cluster.hpp>

namespace headrace::detail {

// Only the block's first thread runs this.
class SupervisorBlock {
 public:
  HEADRACE_FN SupervisorBlock(const Lease& lease, HostCommands* commands)
      : lease_(lease), commands_(commands), all_blocks_(gpu::blocks_in_grid() - 1) {}

  // The supervisor stays until the last block has gone, also after a stop, so that it can still
  // trap.
  HEADRACE_FN void serve() {
    time_lease();
    while (read(lease_.signals->departed) < all_blocks_) poll_commands();
    store_relaxed<Scope::gpu>(&lease_.signals->arrived.value, 0);
    store_relaxed<Scope::gpu>(&lease_.signals->departed.value, 0);
  }

 private:
  HEADRACE_FN static u64 read(const PaddedWord& word) {
    return load_relaxed<Scope::gpu>(&word.value);
  }

  // Admits the blocks once all have arrived, and returns when the lease has expired or is stopped.
  HEADRACE_FN void time_lease() {
    GridSignals& signals = *lease_.signals;
    do {
      if (!poll_commands()) return;
    } while (read(signals.arrived) < all_blocks_);
    if (is_cancelled()) return store_relaxed<Scope::gpu>(&signals.expired.value, never);
    store_relaxed<Scope::gpu>(&signals.admitted.value, lease_.number);
    // A block that sees a later stop must see this too, so that all blocks are admitted or none.
    fence(Scope::gpu);
    store_relaxed<Scope::system>(&commands_->begun.value, lease_.number);

    // An overdue lease expires just after a record, when the next is furthest away, or else after a
    // further sixteenth of its length.
    const u64 begun_ns = now_ns();
    u64 last_result = 0;
    while (read(signals.departed) < all_blocks_) {
      if (!poll_commands()) return;
      const u64 age_ns = now_ns() - begun_ns;
      const u64 latest = read(signals.last_result);
      if (age_ns < lease_ns_) {
        last_result = latest;
      } else if (latest != last_result || age_ns - lease_ns_ >= lease_ns_ / 16) {
        store_relaxed<Scope::gpu>(&signals.expired.value, lease_.number);
        return;
      }
    }
  }

  HEADRACE_FN bool is_cancelled() const {
    if (!gpu::is_in_cluster()) return false;
    store_in_order(&commands_->placed.value, lease_.number);
    return load_in_order(&commands_->cancelled.value) != 0;
  }

  // Reads the host's commands only now and then, which leaves the bus to the teams. False after a
  // stop.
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

}  // namespace headrace::detail
