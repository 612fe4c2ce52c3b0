// Cuts the sources' streams, and starts each of the new plan's roles as soon as it may.
#include "run/hand_over.hpp"

#include <algorithm>
#include <utility>

#include "base/node_error.hpp"

namespace headrace::detail {
namespace {

u32 component_of(const Plan& plan, u32 role) { return plan.first_node(plan.roles[role]).component; }

}  // namespace

void refuse_ended_sink(const std::string& node) {
  refuse(node,
         "has ended, and cannot go on in the new pipeline; leave it out, or give it another name");
}

HandOver::HandOver(std::shared_ptr<RunningPlan> from, std::shared_ptr<RunningPlan> to,
                   PlanChange change, std::shared_ptr<RunState> run_state)
    : from_(std::move(from)),
      to_(std::move(to)),
      change_(std::move(change)),
      run_state_(std::move(run_state)) {
  change_.announce(*from_->layout, *to_->layout);
  const Plan& plan = to_->plan();
  for (u32 grid = 1; grid < plan.grids.size(); ++grid) {
    if (plan.units_on(grid) != 0) waiting_.push_back(plan.roles_in(grid));
  }
  for (const u32 role : plan.roles_in(0)) {
    if (plan.is_staged(plan.roles[role])) waiting_.push_back({role});
  }
  for (const Group& group : waiting_) to_->execution_of(group[0]).warm_up();
  std::erase_if(waiting_, [&](const Group& group) {
    const auto awaits_nothing = [&](u32 role) { return change_.awaited_by(role).empty(); };
    return std::ranges::all_of(group, awaits_nothing) && try_to_begin(group);
  });
}

void HandOver::append_sink_rings() const {
  for (const auto& [role, output] : to_->host_nodes.sinks) {
    if (!change_.former(to_->plan().roles[role].nodes[0]) ||
        output->end->append(to_->host_counters.sinks.at(role)))
      continue;
    for (const auto& [other, sink] : to_->host_nodes.sinks)
      sink->end->withdraw(*to_->host_counters.sinks.at(other));
    refuse_ended_sink(output->sink.node);
  }
}

// By component. Sources that the new plan joins start at one number, and no node that goes on sees
// its numbers fall.
std::vector<u64> HandOver::first_numbers(const std::vector<u64>& cuts) const {
  const std::vector<CheckedNode>& nodes = to_->plan().checked.nodes;
  std::vector<u64> firsts(nodes.size());
  for (u32 index = 0; index < nodes.size(); ++index) {
    const std::optional<u32> former = change_.former(index);
    if (!former) continue;
    u64& first = firsts[nodes[index].component];
    first = std::max(first, cuts[from_->plan().checked.nodes[*former].component]);
  }
  return firsts;
}

// Sources that are joined are cut at one number, so one that lags stays in the old plan until then.
u64 HandOver::cut() {
  const Plan& plan = to_->plan();
  append_sink_rings();
  uncut_.reserve(from_->host_nodes.sources.size());
  std::vector<u64> cuts(from_->plan().checked.nodes.size());
  for (const auto& [role, input] : from_->host_nodes.sources) {
    u64& at = cuts[component_of(from_->plan(), role)];
    at = std::max(at, input->end->hold());
  }
  const std::vector<u64> firsts = first_numbers(cuts);
  for (const auto& [former_role, input] : from_->host_nodes.sources) {
    SourceEndpoint::Cut cut{cuts[component_of(from_->plan(), former_role)], nullptr, 0};
    for (const auto& [role, kept] : to_->host_nodes.sources) {
      if (kept == input)
        cut = {cut.at, to_->host_counters.sources.at(role), firsts[component_of(plan, role)]};
    }
    input->end->resume(std::move(cut));
    uncut_.push_back(input);
  }
  std::optional<u64> first_of_all;
  for (const auto& [role, input] : to_->host_nodes.sources) {
    const u32 node = plan.roles[role].nodes[0];
    u64 first = firsts[component_of(plan, role)];
    if (!change_.former(node)) {
      input->end->start_from(first);
      first = std::max(first, input->source.source_spec.first_sequence);
    }
    if (!first_of_all && !plan.checked.only_feeds_holds(node)) first_of_all = first;
  }
  return first_of_all.value_or(0);
}

bool HandOver::is_finished(u32 former_role) const {
  return from_->layout->ended(former_role) ||
         from_->host_counters.branches->is_abandoned(from_->plan().branch_served_by(former_role));
}

bool HandOver::has_left_state(u32 former_role) const {
  return from_->layout->has_ended_in_all_lanes(former_role) &&
         from_->execution_of(former_role).has_saved_state(former_role);
}

// The state of a side branch that has failed, or was given up on, starts anew.
bool HandOver::try_to_begin(const Group& group) const {
  Execution& execution = to_->execution_of(group[0]);
  const Branches& branches = *from_->host_counters.branches;
  std::map<u32, std::set<u32>> ended_roles;
  bool is_ready = execution.has_room();
  for (const u32 role : group) {
    for (const u32 former : change_.awaited_by(role)) {
      if (has_left_state(former)) {
        ended_roles[role].insert(former);
      } else {
        is_ready &= !from_->layout->ended(former) &&
                    branches.is_abandoned(from_->plan().branch_of(from_->plan().roles[former]));
      }
    }
  }
  if (!is_ready) return false;
  for (const auto& [role, ended] : ended_roles)
    change_.carry_state(*from_->layout, *to_->layout, role, ended);
  execution.begin(group[0]);
  return true;
}

// True once there is nothing more to do.
bool HandOver::step() {
  std::erase_if(uncut_, [&](const std::shared_ptr<SourceNode>& input) {
    if (!input->end->catch_up()) return false;
    if (input->end->is_closed()) input->ask_to_stop();
    return true;
  });
  std::erase_if(waiting_, [&](const Group& group) { return try_to_begin(group); });

  const Plan& plan = from_->plan();
  const auto lacks_room = [&](const Group& group) {
    return !to_->execution_of(group[0]).has_room();
  };
  const bool needs_room = std::ranges::any_of(waiting_, lacks_room);
  bool are_finished = true;
  bool have_left = true;
  for (u32 grid = 0; grid < plan.grids.size(); ++grid) {
    const bool is_grid_finished = std::ranges::all_of(plan.roles_in(grid), [&](u32 role) {
      return !plan.is_staged(plan.roles[role]) || is_finished(role);
    });
    are_finished &= is_grid_finished;
    if (needs_room && grid != 0 && from_->executions[grid])
      have_left &= is_grid_finished && from_->executions[grid]->halt({});
  }
  // If other runs have taken the room meanwhile, this throws and says so.
  const auto cramped = std::ranges::find_if(waiting_, lacks_room);
  if (needs_room && have_left && cramped != waiting_.end())
    to_->execution_of(cramped->at(0)).begin(cramped->at(0));
  return uncut_.empty() && waiting_.empty() && are_finished;
}

void HandOver::finish() noexcept try {
  constexpr u32 spins = 100;
  const auto is_over = [&] { return is_cancelled_ || run_state_->failed || run_state_->faulted; };
  for (Backoff backoff(spins); !step(); backoff.pause()) {
    if (is_over()) return;
  }
  // A stage that never returns must not keep later changes out.
  wait_until(deadline_after(std::chrono::seconds(1)), [&] { return is_over() || from_->retire(); });
  is_done_ = true;
} catch (...) {
  run_state_->fail(std::current_exception());
}

bool HandOver::waits_for_program() const {
  const RecordAccounting accounting = from_->accounting();
  for (const auto& [role, ring] : from_->host_counters.sources) {
    if (ring->is_open() && from_->host_nodes.sources.at(role)->source.is_users()) return true;
  }
  for (u32 role = 0; role < from_->plan().roles.size(); ++role) {
    const std::optional<RingPlan::Reader> full = accounting.full_reader(role);
    const auto output =
        full ? from_->host_nodes.sinks.find(full->role) : from_->host_nodes.sinks.end();
    if (output != from_->host_nodes.sinks.end() && !output->second->sink.open) return true;
  }
  return false;
}

}  // namespace headrace::detail
