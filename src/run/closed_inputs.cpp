#include "run/closed_inputs.hpp"

#include <utility>

namespace headrace::detail {

bool Backlog::is_moving(const Rig& rig, const Books& books, Duration patience) {
  const std::scoped_lock lock(mutex_);
  const Accounts accounts = books.accounts(rig);
  bool has_closed_input = false;
  bool has_open_source = false;
  u64 sent = 0;
  u64 steps = 0;
  for (const auto& [role, end] : books.sources) {
    has_open_source |= !end->is_closed();
    if (!end->is_closed() || !users_ends_.contains(role)) continue;
    has_closed_input = true;
    sent += end->produced() - rig.plan.start;
    steps += accounts.finished(role);
  }
  if (!has_closed_input || (has_open_source ? steps == sent : accounts.drained())) return false;

  // Side branches count too, unless an open source could keep them busy for ever.
  for (u32 role = 0; role < rig.plan.roles.size() && !has_open_source; ++role) {
    steps += accounts.steps_of(role);
  }
  const Clock::time_point now = Clock::now();
  if (std::exchange(steps_, steps) != steps) last_step_ = now;
  return now - last_step_ <
         (waits_for_program(rig.plan, books, accounts) ? default_stop_timeout : patience);
}

// No node has work that it can do, and an output is full or an input is open.
bool Backlog::waits_for_program(const Plan& plan, const Books& books,
                                const Accounts& accounts) const {
  bool waits = false;
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    if (const std::optional<RingPlan::Reader> full = accounts.full_reader(role)) {
      waits |= users_ends_.contains(full->role);
    } else if (users_ends_.contains(role)) {
      waits |= books.sources.contains(role) && !books.sources.at(role)->is_closed();
    } else if (accounts.ready_for(role) != 0) {
      return false;
    }
  }
  return waits;
}

}  // namespace headrace::detail
