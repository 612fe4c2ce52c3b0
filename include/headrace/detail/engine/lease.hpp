// The lease: how a persistent kernel learns that it must exit, for the next launch or for good.
//
//   word                      lives in     writer                     readers
//   HostCommands::lease_ns    host memory  the host                   the supervisor
//   HostCommands::begun       host memory  the supervisor             the host
//   HostCommands::finished    host memory  a user's grid, at its end  the host
//   HostCommands::placed      host memory  the supervisor             the host
//   HostCommands::cancelled   host memory  the host                   the supervisor
//   GridSignals::expired      grid memory  the supervisor             every wait
//   GridSignals::arrived      grid memory  each block adds 1          the supervisor
//   GridSignals::admitted     grid memory  the supervisor             each block, before its work
//   GridSignals::departed     grid memory  each block adds 1          the supervisor
//   GridSignals::last_result  grid memory  teams, after a record      the supervisor
//
// None of them guards other data, so all are read relaxed: what one lease leaves for the next is
// ordered by the end of its launch. The supervisor clears `arrived` and `departed` for the next.
//
// A launch with clusters may wait for room for ever, so the host can cancel all of those, and go on
// without. Each side stores its word and then loads the other's, in order. So either the supervisor
// sees `cancelled` and admits no block, or the host sees `placed` and waits for that launch.
#pragma once

#include <headrace/detail/platform/atomics.hpp>
#include <headrace/detail/platform/backoff.hpp>
#include <headrace/detail/platform/gpu_intrinsics.hpp>

namespace headrace::detail {

inline constexpr u64 never = ~u64{0};

struct HostCommands {
  static constexpr u64 stop = 0;
  static constexpr u64 trap = 1;  // the only way to end a block that never waits
  PaddedWord lease_ns;            // how long a lease lasts, `never`, or one of these
  PaddedWord begun;               // the newest lease whose blocks have all arrived
  PaddedWord finished;            // not 0 once no further lease has anything to do
  PaddedWord placed;              // the newest lease whose clusters have all arrived
  PaddedWord cancelled;           // not 0 once no launch with clusters may begin
};

struct GridSignals {
  PaddedWord expired;  // the newest lease that must end; `never` ends them all
  PaddedWord arrived;
  PaddedWord admitted;  // the newest lease whose supervisor has found no stop command
  PaddedWord departed;
  PaddedWord last_result;
};

struct Lease {
  GridSignals* signals;
  u64 number;           // counts from 1
  u32 spins;            // for `Backoff`
  bool is_launch_mode;  // expired from the start, so each team takes one record at most

  HEADRACE_FN u64 expired() const { return load_relaxed<Scope::gpu>(&signals->expired.value); }
  HEADRACE_FN bool stopped() const { return expired() == never; }

  // Returns `HostCommands::lease_ns`, and passes a stop on to every wait.
  HEADRACE_FN u64 poll_commands(const HostCommands& commands) const {
    const u64 lease_ns = load_relaxed<Scope::system>(&commands.lease_ns.value);
    if (lease_ns == HostCommands::stop) store_relaxed<Scope::gpu>(&signals->expired.value, never);
    return lease_ns;
  }

  // Every block but the supervisor calls this once in each launch, however it leaves.
  HEADRACE_FN void depart() const {
    if (gpu_code && gpu::thread_number() == 0) add_relaxed(&signals->departed.value, 1);
  }
  HEADRACE_FN void before_abandon() const { depart(); }

  // One thread's wait in the middle of its work, which only a stop ends. False then.
  template <class Ready>
  HEADRACE_FN bool wait_unless_stopped(Ready ready) const {
    for (Backoff backoff(spins);; backoff.pause()) {
      const u64 seen = expired();
      const bool is_ready = ready();
      if (seen == never) return false;
      if (is_ready) return true;
    }
  }
};

// A unit's waits, each of which gives up when the lease expires.
template <class Unit>
class LeaseWait {
 public:
  HEADRACE_FN LeaseWait(Unit unit, const Lease& lease)
      : unit_(unit), lease_(lease), limit_(lease.is_launch_mode ? 0 : lease.number) {}

  // False if the lease expires before `ready()` holds. `ready` is called at least once, and must
  // give all members the same answer.
  template <class Ready>
  HEADRACE_FN bool until(Ready ready) {
    for (Backoff backoff(lease_.spins);; backoff.pause()) {
      // This load is not used until the poll has returned, so it adds no latency.
      if (unit_.size() <= 32 || unit_.rank() == 0) expired_ = lease_.expired();
      if (ready()) return true;
      if (over()) return false;
    }
  }

  // Whether the lease had expired at the last wait.
  HEADRACE_FN bool over() const { return unit_.any(expired_ >= limit_); }

 private:
  Unit unit_;
  const Lease& lease_;
  u64 limit_;
  u64 expired_ = 0;
};

}  // namespace headrace::detail
