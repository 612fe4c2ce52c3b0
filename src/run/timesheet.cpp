#include "run/timesheet.hpp"

#include <algorithm>
#include <utility>

#include "run/accounts.hpp"

namespace headrace::detail {

Timesheet::Timesheet(std::shared_ptr<const Rig> rig,
                     std::vector<std::shared_ptr<const SinkEnd>> sinks)
    : rig_(std::move(rig)), sinks_(std::move(sinks)), times_(sinks_.size()) {}

// A replica that has a record, and room for its result, is taken to be working on it. A source's
// reading cannot be told from its waiting, so it is starved unless it is blocked.
void Timesheet::look() {
  const Plan& plan = rig_->plan;
  std::vector<HostFacts> facts(sinks_.size());
  for (u32 role = 0; role < sinks_.size(); ++role) {
    facts[role].is_jammed = sinks_[role] && sinks_[role]->is_jammed();
  }
  const Accounts accounts(*rig_, std::move(facts));

  const std::scoped_lock lock(mutex_);
  const Duration before = std::exchange(elapsed_, Clock::now() - start_);
  const Duration step = elapsed_ - before;
  for (u32 index = 0; index < times_.size(); ++index) {
    const RolePlan& role = plan.roles[index];
    Times& times = times_[index];
    const u64 ready = accounts.ready_for(index);
    const u64 in_hand = sinks_[index] && sinks_[index]->is_busy() ? 1 : 0;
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
