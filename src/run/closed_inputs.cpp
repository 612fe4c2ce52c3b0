// Measures the progress of closed inputs, and whether only the program can unblock them.
#include "run/closed_inputs.hpp"

#include <utility>

namespace headrace::detail {

bool ClosedInputs::is_moving(const PlanLayout& layout, const HostCounters& host_counters,
                             Duration timeout) {
  const std::scoped_lock lock(mutex_);
  const RecordAccounting accounting = host_counters.accounting(layout);
  bool has_closed_input = false;
  bool has_open_source = false;
  u64 sent = 0;
  u64 steps = 0;
  for (const auto& [role, end] : host_counters.sources) {
    has_open_source |= !end->is_closed();
    if (!end->is_closed() || !users_ends_.contains(role)) continue;
    has_closed_input = true;
    sent += end->produced();
    steps += accounting.finished(role);
  }
  if (!has_closed_input || (has_open_source ? steps == sent : accounting.drained())) return false;

  // Side branches count too, unless an open source could keep them busy for ever.
  for (u32 role = 0; role < layout.plan.roles.size() && !has_open_source; ++role) {
    steps += accounting.steps_of(role);
  }
  const Clock::time_point now = Clock::now();
  if (std::exchange(steps_, steps) != steps) last_step_ = now;
  return now - last_step_ < (waits_for_program(layout.plan, host_counters, accounting)
                                 ? default_stop_timeout
                                 : timeout);
}

// True if no node has work that it can do, and one of the program's outputs is full or one of its
// inputs is open.
bool ClosedInputs::waits_for_program(const Plan& plan, const HostCounters& host_counters,
                                     const RecordAccounting& accounting) const {
  bool waits = false;
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    if (const std::optional<RingPlan::Reader> full = accounting.full_reader(role)) {
      waits |= users_ends_.contains(full->role);
    } else if (users_ends_.contains(role)) {
      waits |= host_counters.sources.contains(role) && !host_counters.sources.at(role)->is_closed();
    } else if (accounting.ready_for(role) != 0) {
      return false;
    }
  }
  return waits;
}

}  // namespace headrace::detail
