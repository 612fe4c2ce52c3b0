// Waits for each grid to exit, and names the stages that keep one from doing so.
#include "run/team_shutdown.hpp"

#include <algorithm>

#include "base/background_thread.hpp"
#include "base/text.hpp"

namespace headrace::detail {

using namespace std::chrono_literals;

// The roles that have a record, and have not left the grid's last lease.
std::vector<u32> TeamShutdown::roles_in_a_stage(u32 grid) const {
  const u64 lease = executions[grid]->leases();
  const RecordAccounting accounting = host_counters.accounting(layout);
  std::vector<u32> roles;
  for (u32 role = 0; role < layout.plan.roles.size(); ++role) {
    if (layout.plan.is_staged(layout.plan.roles[role]) && layout.plan.roles[role].grid == grid &&
        layout.last_lease_left(role) < lease && accounting.ready_for(role) != 0 &&
        executions[grid]->has_begun(role)) {
      roles.push_back(role);
    }
  }
  return roles;
}

ShutdownResult TeamShutdown::halt_teams(Clock::time_point due) const {
  due = std::clamp(due, deadline_after(5ms), deadline_after(50ms));
  Clock::time_point last_due = deadline_after(work_timeout);
  std::vector<u32> grids;  // that have not left
  for (u32 grid = 0; grid < executions.size(); ++grid) {
    if (executions[grid]) grids.push_back(grid);
  }
  const auto is_queued = [&](u32 grid) { return grid != 0 && roles_in_a_stage(grid).empty(); };
  // Queued launches are not waited for, and the watchdog has already waited for a side branch's
  // stage that it left running.
  const auto needs_no_wait = [&](u32 grid) {
    const std::vector<u32> roles = roles_in_a_stage(grid);
    return (grid != 0 || !roles.empty()) && std::ranges::all_of(roles, [&](u32 role) {
             return watchdog != nullptr && watchdog->has_left_running(role);
           });
  };
  for (Duration timeout{};; timeout = 1ms) {
    std::erase_if(grids, [&](u32 grid) { return executions[grid]->halt(timeout); });
    if (grids.empty()) return ShutdownResult::all_exited;
    const Clock::time_point now = Clock::now();
    if (now >= last_due || (now >= due && std::ranges::all_of(grids, needs_no_wait))) break;
    if (watchdog != nullptr && watchdog->has_forced_stop())
      last_due = std::min(last_due, deadline_after(50ms));
  }
  ShutdownResult shutdown = ShutdownResult::launches_queued;
  for (const u32 grid : grids) {
    if (is_queued(grid)) {
      executions[grid]->release_processors();
    } else {
      give_up_on(grid);
      shutdown = ShutdownResult::stage_running;
    }
  }
  return shutdown;
}

// A trap ends all CUDA work in the process, so it is only for a stage that may never return. The
// watchdog has usually reported that stage by now.
void TeamShutdown::give_up_on(u32 grid) const {
  Execution& execution = *executions[grid];
  std::vector<std::string> names;
  std::optional<u32> users;
  bool was_left_running = false;
  for (const u32 role : roles_in_a_stage(grid)) {
    names.push_back(layout.plan.name_of(layout.plan.roles[role]));
    if (layout.plan.has_users_stage(layout.plan.roles[role])) users = role;
    was_left_running |= watchdog != nullptr && watchdog->has_left_running(role);
  }
  run_state.fail(std::make_exception_ptr(
      Error((names.empty() ? "a stage" : joined(names, " and ")) +
            (was_left_running
                 ? ": stayed in one record for longer than `stall_timeout`, and until the stop. "
                 : ": still in one record " + seconds_text(work_timeout) + " after the stop. ") +
            (users ? execution.force_stop_advice()
                   : "It is left to finish, and holds its memory and its processors until then"))));
  if (!users) return;
  fault_attribution.blame(*users);
  execution.force_stop();
}

}  // namespace headrace::detail
