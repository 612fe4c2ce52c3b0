// How the blocks of a user's own kernel wait, and agree to exit together. The words are listed in
// launch_state.hpp.
//
// A block that is idle between two pieces of work, and finds the lease expired, votes to exit. Once
// all have voted, all exit. A block that meanwhile waits in mid-work may be waiting for one of the
// voters, so it cancels the vote. Each voter then polls for work once more, and votes again. So no
// block waits for one that has gone.
#pragma once

#include <headrace/detail/engine/user_kernel/launch_state.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

// Each thread has its own object. No word here guards other data, so all are relaxed.
class ExitVote {
 public:
  HEADRACE_FN explicit ExitVote(const LaunchState& launch_state)
      : launch_state_(launch_state), begun_ns_(now_ns()) {}

  HEADRACE_FN const LaunchState& launch_state() const { return launch_state_; }
  HEADRACE_FN bool is_overdue(u64 lease_ns) const { return now_ns() - begun_ns_ >= lease_ns; }

  // A wait in mid-work. False after a stop. `ready` gives all of the warp the same answer.
  template <class Ready, class WarpTeam = Solo>
  HEADRACE_FN bool wait_unless_stopped(Ready ready, WarpTeam warp = {}) const {
    return !warp.any(warp.rank() == 0 && !supervise_if_due()) && spin_until(ready, warp, [] {});
  }

  // The same, but it checks for a stop only once the wait grows long, and then calls
  // `on_long_wait()` first.
  template <class Ready, class WarpTeam, class OnLongWait>
  HEADRACE_FN bool spin_until(Ready ready, WarpTeam warp, OnLongWait on_long_wait) const {
    Backoff backoff(lease().spins);
    for (u32 polls = 1; !ready(); ++polls, backoff.pause()) {
      if (polls % polls_between_checks != 0) continue;
      on_long_wait();
      if (!warp.any(warp.rank() == 0 && check_long_wait())) return false;
    }
    return true;
  }

  // A wait between two pieces of work. False if the block must exit. The first such wait in a lease
  // polls at least once, however short the lease is.
  template <class Ready, class WarpTeam>
  HEADRACE_FN bool wait_between_work(Ready ready, WarpTeam warp) {
    LeaseWait<WarpTeam> wait(warp, lease());
    for (has_expired_ |= warp.any(warp.rank() == 0 && !supervise_if_due());;) {
      if (has_expired_ && !warp.any(warp.rank() == 0 && vote_is_cancelled())) return false;
      u32 polls = 0;
      const bool is_ready = wait.until([&] {
        if (++polls % polls_between_checks == 0 && warp.rank() == 0) supervise_if_due();
        return ready();
      });
      has_expired_ = wait.over();
      if (is_ready) return true;
    }
  }

  // Does a supervisor block's work, if no block has done it lately: reads the host's commands, and
  // marks an overdue lease as expired. False if it finds a stop.
  HEADRACE_FN bool supervise_if_due() const {
    const u64 now = now_ns();
    if (now - checked_ns_ < poll_interval_ns) return true;
    checked_ns_ = now;
    const u64 last = read(grid_state().polled_ns);
    if (now - last >= poll_interval_ns &&
        compare_and_swap(&grid_state().polled_ns.value, last, now) &&
        is_overdue(lease().poll_commands(*launch_state_.commands))) {
      const u64 expired = lease().expired();
      if (expired < lease().number)
        compare_and_swap(&lease().signals->expired.value, expired, lease().number);
    }
    return !lease().stopped();
  }

  // For one thread of each block.
  HEADRACE_FN void arrive() const {
    if (!is_last_to_add(lease().signals->arrived)) return;
    store_relaxed<Scope::system>(&launch_state_.commands->begun.value, lease().number);
  }

  HEADRACE_FN void depart() const {
    if (!is_last_to_add(lease().signals->departed)) return;
    store_relaxed<Scope::gpu>(&grid_state().exit_votes.value,
                              next_vote(read(grid_state().exit_votes)));
  }

  // Only a plan's grid counts the blocks that leave after a stop.
  HEADRACE_FN static void before_abandon() {}

  // Stops every wait, and tells the host why.
  HEADRACE_FN void report(Fault fault, u32 number) const {
    if (compare_and_swap(&grid_state().faulted.value, 0, 1)) {
      store_relaxed<Scope::system>(&launch_state_.report->fault.value, u64(fault) << 32 | number);
      store_release(&launch_state_.commands->finished.value, 1);
    }
    store_relaxed<Scope::gpu>(&lease().signals->expired.value, never);
  }

  mutable u32 reduction_phase = 0;
  bool leaving = false;  // the block exits because the lease has expired, or at a stop
  // The step that a loop is at, and whether it will take more.
  u64 step = 0;
  bool continues = true;

 private:
  // Seldom enough to stay out of the 99th percentile of latency.
  static constexpr u64 poll_interval_ns = 400'000;
  static constexpr u32 polls_between_checks = 16;

  HEADRACE_FN const Lease& lease() const { return launch_state_.lease; }
  HEADRACE_FN GridState& grid_state() const { return *launch_state_.grid_state; }
  HEADRACE_FN static u64 read(const PaddedWord& word) {
    return load_relaxed<Scope::gpu>(&word.value);
  }
  HEADRACE_FN static u64 next_vote(u64 exit_votes) { return (exit_votes | ~0U) + 1; }

  HEADRACE_FN bool is_last_to_add(PaddedWord& count) const {
    return add_release(&count.value, 1) + 1 == lease().number * launch_state_.blocks;
  }

  // For a long wait in mid-work: cancels any vote, and reports a block that has left the loop
  // early. False after a stop.
  HEADRACE_FN bool check_long_wait() const {
    const u64 exit_votes = read(grid_state().exit_votes);
    const u64 ended_after = read(grid_state().ended_after);
    if (u32(exit_votes) != 0 && !leaving) {
      compare_and_swap(&grid_state().exit_votes.value, exit_votes, next_vote(exit_votes));
    }
    if (continues && ended_after != 0 && i64(step) >= i64(ended_after))
      report(Fault::left_loop_early, u32(ended_after));
    return supervise_if_due() && !lease().stopped();
  }

  // Votes to exit, and waits for the outcome. True if the vote is cancelled.
  HEADRACE_FN bool vote_is_cancelled() const {
    const u64 vote_number = add_release(&grid_state().exit_votes.value, 1) >> 32;
    for (Backoff backoff(lease().spins); supervise_if_due() && !lease().stopped();
         backoff.pause()) {
      // In this order, a block that has voted and then departed counts only once.
      const u64 departed = load_acquire<Scope::gpu>(&lease().signals->departed.value);
      const u64 exit_votes = read(grid_state().exit_votes);
      if (exit_votes >> 32 != vote_number) return true;
      if (departed + u32(exit_votes) >= lease().number * launch_state_.blocks) break;
    }
    return false;
  }

  LaunchState launch_state_;
  u64 begun_ns_;
  mutable u64 checked_ns_ = begun_ns_;
  bool has_expired_ = false;
};

}  // namespace headrace::detail
