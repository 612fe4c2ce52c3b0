#include "run/time_profile.hpp"

#include <algorithm>
#include <utility>

namespace headrace::detail {

Timesheet::Timesheet(std::shared_ptr<const Rig> rig, Books books)
    : rig_(std::move(rig)), books_(std::move(books)), times_(rig_->plan.roles.size()) {}

// A replica that has a record, and room for its result, is taken to be working on it. A source's
// reading cannot be told from its waiting, so it is starved unless it is blocked.
void Timesheet::look() {
  const Plan& plan = rig_->plan;
  const Accounts accounts = books_.accounts(*rig_);

  const std::scoped_lock lock(mutex_);
  const Duration before = std::exchange(elapsed_, Clock::now() - start_);
  const Duration step = elapsed_ - before;
  for (u32 index = 0; index < times_.size(); ++index) {
    const RolePlan& role = plan.roles[index];
    Times& times = times_[index];
    const u64 ready = accounts.ready_for(index);
    const auto sink = books_.sinks.find(index);
    const u64 in_hand = sink != books_.sinks.end() && sink->second->is_busy() ? 1 : 0;
    if (accounts.full_reader(index) && (ready != 0 || role.inlets.empty())) {
      times.blocked += step;
    } else {
      times.working += step * i64(std::min<u64>(ready + in_hand, role.replicas)) / role.replicas;
    }
    times.residence += double(ready + in_hand) * step;
  }
}

void Timesheet::count(Counters& counters) const {
  const std::scoped_lock lock(mutex_);
  counters.elapsed = elapsed_;
  auto node = counters.nodes.begin();
  for (u32 role = 0; role < times_.size(); ++role) {
    const Times& times = times_[role];
    for (u64 left = rig_->plan.roles[role].nodes.size(); left > 0; --left, ++node) {
      node->starved = elapsed_ - times.blocked - times.working;
      node->blocked = times.blocked;
      node->working = times.working;
      node->residence = times.residence;
    }
  }
}

}  // namespace headrace::detail
