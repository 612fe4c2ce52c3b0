// How a user's block waits, and how all blocks leave together. The words are in charter.hpp.
//
// A block that rests between two pieces of work, and finds the lease called, joins a gathering.
// Once all have joined, all leave. A block that meanwhile waits in mid-work may be waiting for one
// of them, so it breaks the gathering up. Each then looks for work once more, and joins the next.
// So no block waits for one that has gone.
#pragma once

#include <headrace/detail/engine/own_kernel/launch_state.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

// Each thread has its own. No word here guards other data, so all are relaxed.
class ExitVote {
 public:
  HEADRACE_FN explicit ExitVote(const LaunchState& launch_state)
      : launch_state_(launch_state), begun_ns_(now_ns()) {}

  HEADRACE_FN const LaunchState& launch_state() const { return launch_state_; }
  HEADRACE_FN bool is_overdue(u64 lease_ns) const { return now_ns() - begun_ns_ >= lease_ns; }

  // A wait in mid-work. False after a stop. `ready` gives all of the squad the same answer.
  template <class Ready, class WarpTeam = Solo>
  HEADRACE_FN bool wait_unless_stopped(Ready ready, WarpTeam warp = {}) const {
    return !warp.any(warp.rank() == 0 && !attend()) && persist(ready, warp, [] {});
  }

  // The same, but it looks for a stop only once the wait drags on, and then calls `suspect()`
  // first.
  template <class Ready, class WarpTeam, class Suspect>
  HEADRACE_FN bool persist(Ready ready, WarpTeam warp, Suspect suspect) const {
    Backoff backoff(lease().spins);
    for (u32 looks = 1; !ready(); ++looks, backoff.pause()) {
      if (looks % patient_looks != 0) continue;
      suspect();
      if (!warp.any(warp.rank() == 0 && insist())) return false;
    }
    return true;
  }

  // A wait between two pieces of work. False if the block must leave. The first in a lease looks
  // at least once, however short that is.
  template <class Ready, class WarpTeam>
  HEADRACE_FN bool rest(Ready ready, WarpTeam warp) {
    LeaseWait<WarpTeam> wait(warp, lease());
    for (over_ |= warp.any(warp.rank() == 0 && !attend());;) {
      if (over_ && !warp.any(warp.rank() == 0 && stays())) return false;
      u32 looks = 0;
      const bool is_ready = wait.until([&] {
        if (++looks % patient_looks == 0 && warp.rank() == 0) attend();
        return ready();
      });
      over_ = wait.over();
      if (is_ready) return true;
    }
  }

  // Does the steward's duty, if that is due. False if it finds a stop.
  HEADRACE_FN bool attend() const {
    const u64 now = now_ns();
    if (now - looked_ns_ < duty_interval_ns) return true;
    looked_ns_ = now;
    const u64 last = read(grid_state().duty_ns);
    if (now - last >= duty_interval_ns && replace(&grid_state().duty_ns.value, last, now) &&
        is_overdue(lease().poll_commands(*launch_state_.commands))) {
      const u64 expired = lease().expired();
      if (expired < lease().number)
        replace(&lease().control->expired.value, expired, lease().number);
    }
    return !lease().stopped();
  }

  // For one thread of each block.
  HEADRACE_FN void arrive() const {
    if (!is_last_to_add(lease().control->arrived)) return;
    store_relaxed<Scope::system>(&launch_state_.commands->begun.value, lease().number);
  }

  HEADRACE_FN void depart() const {
    if (!is_last_to_add(lease().control->departed)) return;
    store_relaxed<Scope::gpu>(&grid_state().gathering.value,
                              next_attempt(read(grid_state().gathering)));
  }

  // Only a plan's grid counts the blocks that leave after a stop.
  HEADRACE_FN static void before_abandon() {}

  // Stops every wait, and tells the host why.
  HEADRACE_FN void report(Fault fault, u32 number) const {
    if (replace(&grid_state().faulted.value, 0, 1)) {
      store_relaxed<Scope::system>(&launch_state_.report->fault.value, u64(fault) << 32 | number);
      store_release(&launch_state_.commands->finished.value, 1);
    }
    store_relaxed<Scope::gpu>(&lease().control->expired.value, never);
  }

  mutable u32 turn = 0;
  bool leaving = false;  // at the lease's end, or at a stop
  // The step that a loop is at, and whether it will take more.
  u64 step = 0;
  bool goes_on = true;

 private:
  // Seldom enough to stay out of the 99th percentile of latency.
  static constexpr u64 duty_interval_ns = 400'000;
  static constexpr u32 patient_looks = 16;

  HEADRACE_FN const Lease& lease() const { return launch_state_.lease; }
  HEADRACE_FN GridState& grid_state() const { return *launch_state_.grid_state; }
  HEADRACE_FN static u64 read(const PaddedWord& word) {
    return load_relaxed<Scope::gpu>(&word.value);
  }
  HEADRACE_FN static u64 next_attempt(u64 gathering) { return (gathering | ~0U) + 1; }

  HEADRACE_FN bool is_last_to_add(PaddedWord& count) const {
    return add_release(&count.value, 1) + 1 == lease().number * launch_state_.blocks;
  }

  // Breaks a gathering up. False after a stop.
  HEADRACE_FN bool insist() const {
    const u64 gathering = read(grid_state().gathering);
    const u64 ended_after = read(grid_state().ended_after);
    if (u32(gathering) != 0 && !leaving) {
      replace(&grid_state().gathering.value, gathering, next_attempt(gathering));
    }
    if (goes_on && ended_after != 0 && i64(step) >= i64(ended_after))
      report(Fault::deserted, u32(ended_after));
    return attend() && !lease().stopped();
  }

  // Joins the gathering. True if that is broken up.
  HEADRACE_FN bool stays() const {
    const u64 attempt = add_release(&grid_state().gathering.value, 1) >> 32;
    for (Backoff backoff(lease().spins); attend() && !lease().stopped(); backoff.pause()) {
      // In this order, a block that has gone on from the gathering and departed counts once.
      const u64 departed = load_acquire<Scope::gpu>(&lease().control->departed.value);
      const u64 gathering = read(grid_state().gathering);
      if (gathering >> 32 != attempt) return true;
      if (departed + u32(gathering) >= lease().number * launch_state_.blocks) break;
    }
    return false;
  }

  LaunchState launch_state_;
  u64 begun_ns_;
  mutable u64 looked_ns_ = begun_ns_;
  bool over_ = false;
};

}  // namespace headrace::detail
