// Checks for stuck stages, deadlocks and silent sources.
#include "run/watchdog.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

constexpr Duration check_interval = std::chrono::milliseconds(10);
// A longer gap means that the whole process was suspended, which is no stage's fault.
constexpr Duration longest_step = std::chrono::milliseconds(50);
// A long lease is cut short once a team has stayed for this long, to see whether it leaves.
constexpr Duration suspicious_time = std::chrono::milliseconds(100);
// How long a run whose main path is done waits for a side branch's sink that takes nothing.
constexpr Duration side_sink_timeout = std::chrono::seconds(1);

}  // namespace

Watchdog::Watchdog(std::shared_ptr<const PlanLayout> layout, HostCounters host_counters,
                   Executions executions, std::shared_ptr<RunState> run_state,
                   std::shared_ptr<FaultAttribution> fault_attribution, const RunOptions& options)
    : layout_(std::move(layout)),
      host_counters_(std::move(host_counters)),
      executions_(std::move(executions)),
      run_state_(std::move(run_state)),
      fault_attribution_(std::move(fault_attribution)),
      stall_timeout_(options.stall_timeout),
      idle_timeout_(options.idle_timeout),
      log_(options.log),
      watches_(layout_->plan.roles.size()) {}

void Watchdog::check() {
  const Clock::time_point now = Clock::now();
  if (now - last_check_ < std::min(check_interval, idle_timeout_ / 8)) return;
  const Duration step = std::min(now - std::exchange(last_check_, now), longest_step);
  const RecordAccounting accounting = host_counters_.accounting(*layout_);
  const WaitGraph waits(layout_->plan, accounting);
  for (u32 role = 0; role < watches_.size(); ++role) {
    RoleWatch& watch = watches_[role];
    watch.progress.update(accounting.steps_of(role), step);
    watch.is_logged &= watch.progress.time != Duration::zero();
  }
  if (!has_forced_stop_) watch_stages(accounting, waits, step);
  watch_side_branches(accounting, step);
  if (run_state_->stopping || run_state_->faulted || run_state_->failed) return;
  watch_waits(waits);
  watch_sources(accounting, waits, step);
}

void Watchdog::watch_stages(const RecordAccounting& accounting, const WaitGraph& waits,
                            Duration step) {
  const Plan& plan = layout_->plan;
  std::vector<bool> is_slow(executions_.size());
  for (u32 role = 0; role < watches_.size(); ++role) {
    if (!plan.is_staged(plan.roles[role]) || has_left_running(role)) continue;
    const u32 grid = plan.roles[role].grid;
    if (!executions_[grid]->has_begun(role)) continue;
    RoleWatch& watch = watches_[role];
    // The lease is read first, so a team that seems not to have left it really was in it.
    const u64 lease = executions_[grid]->leases();
    const u64 left = layout_->last_lease_left(role);
    const bool is_in_lease = left < lease;
    watch.in_one_record.update(2 * left + (is_in_lease ? 1 : 0), step);
    if (accounting.ready_for(role) == 0 || watch.progress.time == Duration::zero()) {
      watch.in_one_record.time = {};
    }
    if (watch.in_one_record.time >= suspicious_time) is_slow[grid] = true;
    if (watch.in_one_record.time < stall_timeout_ || !is_in_lease) continue;
    if (!plan.has_users_stage(plan.roles[role])) {
      if (!std::exchange(watch.is_logged, true)) log_(stuck_text(role, waits));
    } else if (!end_side_branch(role, waits)) {
      return force_stop(role, waits);
    }
  }
  for (u32 grid = 0; grid < executions_.size(); ++grid) {
    if (executions_[grid]) executions_[grid]->shorten_leases(is_slow[grid]);
  }
}

std::string Watchdog::stuck_text(u32 role, const WaitGraph& waits) const {
  const Plan& plan = layout_->plan;
  return plan.name_of(plan.roles[role]) + ": has been in one record of " +
         in_quotes(plan.input_of({role, 0}).name) + " for " + seconds_text(stall_timeout_) +
         waits.waiters_on(role);
}

// Only a trap would end the stage, and the main path with it. So that waits for the run's stop. A
// GPU's grid cannot go on while one of its blocks stays, so the other branches in it end too.
bool Watchdog::end_side_branch(u32 role, const WaitGraph& waits) {
  const Plan& plan = layout_->plan;
  const RolePlan& stuck = plan.roles[role];
  std::set<u32> branches{plan.branch_of(stuck)};
  for (const RolePlan& other : plan.roles) {
    if (stuck.on_gpu() && other.grid == stuck.grid) branches.insert(plan.branch_of(other));
  }
  Branches& all = *host_counters_.branches;
  if (!std::ranges::all_of(branches, [&](u32 branch) { return all.fails_alone(branch); }))
    return false;
  watches_[role].is_left_running = true;
  const auto error = std::make_exception_ptr(
      Error(stuck_text(role, waits) + ". If it is only slow, raise `stall_timeout`"));
  for (const u32 branch : branches) all.fail(branch, error);
  return true;
}

// Side branches may finish what they have, for as long as they move or a stage of theirs is at
// work.
void Watchdog::watch_side_branches(const RecordAccounting& accounting, Duration step) {
  const Plan& plan = layout_->plan;
  if (plan.checked.branches == 1 || !accounting.drained(false)) return;
  u64 steps = 0;
  bool is_at_work = false;
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    const u32 branch = plan.branch_of(plan.roles[role]);
    if (branch == 0 || host_counters_.branches->has_failed(branch)) continue;
    steps += accounting.steps_of(role);
    is_at_work |= plan.is_staged(plan.roles[role]) && accounting.ready_for(role) != 0 &&
                  !accounting.full_reader(role);
  }
  side_progress_.update(is_at_work ? never : steps, is_at_work ? Duration() : step);
  if (side_progress_.time >= side_sink_timeout) host_counters_.branches->give_up_waiting();
}

void Watchdog::force_stop(u32 role, const WaitGraph& waits) {
  Execution& execution = *executions_[layout_->plan.roles[role].grid];
  run_state_->fail(std::make_exception_ptr(Error(stuck_text(role, waits) +
                                                 ". If it is only slow, raise `stall_timeout`. " +
                                                 execution.force_stop_advice())));
  fault_attribution_->blame(role);
  execution.force_stop();
  has_forced_stop_ = true;
}

// Back-pressure is no fault, however long it lasts. A cycle of waits is.
void Watchdog::watch_waits(const WaitGraph& waits) {
  const auto is_still = [&](u32 role) { return watches_[role].progress.time >= stall_timeout_; };
  for (u32 role = 0; role < watches_.size(); ++role) {
    const u32 branch = layout_->plan.branch_of(layout_->plan.roles[role]);
    if (watches_[role].is_logged || !waits.is_blocked(role) ||
        host_counters_.branches->has_failed(branch))
      continue;
    const WaitGraph::Chain chain = waits.chain_from(role);
    if (!std::ranges::all_of(chain.roles, is_still)) continue;
    if (chain.is_cycle) {
      host_counters_.branches->fail(
          branch, std::make_exception_ptr(Error("deadlock: " + waits.text_of(chain) +
                                                ". Raise the `depth` of the full ring")));
      return;
    }
    // Roles stop at different moments, and the one that they all wait for is named once.
    if (!watches_[chain.roles.back()].is_logged)
      log_("no progress for " + seconds_text(stall_timeout_) + ": " + waits.text_of(chain));
    for (const u32 each : chain.roles) watches_[each].is_logged = true;
  }
}

// A silent source fails the run only once all that it has sent is answered, and never if its
// records are only held.
void Watchdog::watch_sources(const RecordAccounting& accounting, const WaitGraph& waits,
                             Duration step) {
  for (const auto& [role, end] : host_counters_.sources) {
    const CheckedNode& node = layout_->plan.first_node(layout_->plan.roles[role]);
    RoleWatch& watch = watches_[role];
    const bool is_silent =
        watch.progress.time != Duration::zero() && !waits.is_blocked(role) && end->is_open();
    watch.silence = is_silent ? watch.silence + step : Duration();
    if (watch.silence < idle_timeout_ || node.link || !end->is_open() ||
        layout_->plan.checked.only_feeds_holds(layout_->plan.roles[role].nodes[0]) ||
        accounting.finished(role) != end->produced()) {
      continue;
    }
    run_state_->report(std::make_exception_ptr(idle_error(node.name, idle_timeout_)));
    run_state_->faulted = true;
    run_state_->idled = true;
  }
}

}  // namespace headrace::detail
