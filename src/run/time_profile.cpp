// Samples whether each role is starved, blocked or working.
#include "run/time_profile.hpp"

#include <algorithm>
#include <utility>

namespace headrace::detail {

TimeProfile::TimeProfile(std::shared_ptr<const PlanLayout> layout, HostCounters host_counters)
    : layout_(std::move(layout)),
      host_counters_(std::move(host_counters)),
      times_(layout_->plan.roles.size()) {}

// A replica that has a record, and room for its result, is taken to be working on it. A source's
// reading cannot be told from its waiting, so it is starved unless it is blocked.
void TimeProfile::sample() {
  const Plan& plan = layout_->plan;
  const RecordAccounting accounting = host_counters_.accounting(*layout_);

  const std::scoped_lock lock(mutex_);
  const Duration before = std::exchange(elapsed_, Clock::now() - start_);
  const Duration step = elapsed_ - before;
  for (u32 index = 0; index < times_.size(); ++index) {
    const RolePlan& role = plan.roles[index];
    Times& times = times_[index];
    const u64 ready = accounting.ready_for(index);
    const auto sink = host_counters_.sinks.find(index);
    const u64 in_hand =
        sink != host_counters_.sinks.end() && sink->second->is_busy.get() != 0 ? 1 : 0;
    if (accounting.full_reader(index) && (ready != 0 || role.in_rings.empty())) {
      times.blocked += step;
    } else {
      times.working += step * i64(std::min<u64>(ready + in_hand, role.replicas)) / role.replicas;
    }
    times.residence += double(ready + in_hand) * step;
  }
}

void TimeProfile::count(Counters& counters) const {
  const std::scoped_lock lock(mutex_);
  counters.elapsed = elapsed_;
  auto node = counters.nodes.begin();
  for (u32 role = 0; role < times_.size(); ++role) {
    const Times& times = times_[role];
    for (u64 left = layout_->plan.roles[role].nodes.size(); left > 0; --left, ++node) {
      node->starved = elapsed_ - times.blocked - times.working;
      node->blocked = times.blocked;
      node->working = times.working;
      node->residence = times.residence;
    }
  }
}

}  // namespace headrace::detail
