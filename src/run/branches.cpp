// Decides whether a failure ends one branch or the run, and reports it.
#include "run/branches.hpp"

#include <utility>

#include "base/background_thread.hpp"
#include "graph/side_branches.hpp"

namespace headrace::detail {

Branches::Branches(const CheckedGraph& checked, std::shared_ptr<RunState> run_state, Log log)
    : run_state_(std::move(run_state)), log_(std::move(log)), states_(checked.branches) {
  for (u32 branch = 0; branch < states_.size(); ++branch)
    states_[branch].ends = branches_ended_by(checked, branch);
  for (const CheckedNode& node : checked.nodes) {
    states_[node.branch].has_sink |= node.outputs.empty();
    is_fed_by_link_ |= node.link && node.inputs.empty();
  }
}

// A process that others feed goes on dropping their records, since to leave would fail the others.
bool Branches::leaves_run_going(u32 branch) const {
  const std::vector<bool>& ends = states_[branch].ends;
  bool has_sink = is_fed_by_link_;
  for (u32 other = 0; other < states_.size(); ++other)
    has_sink |= states_[other].has_sink && !states_[other].due && !ends[other];
  return !ends[0] && has_sink;
}

bool Branches::fails_alone(u32 branch) const {
  const std::scoped_lock lock(mutex_);
  return leaves_run_going(branch);
}

bool Branches::end_alone(u32 branch, const std::exception_ptr& error, Duration delay) {
  {
    const std::scoped_lock lock(mutex_);
    if (!leaves_run_going(branch)) return false;
    run_state_->report_aside(error);
    for (u32 other = 0; other < states_.size(); ++other) {
      State& state = states_[other];
      if (states_[branch].ends[other] && !state.due) state.due = deadline_after(delay);
    }
  }
  end_faulted(false);
  if (!run_state_->stopping)
    log_(text_of(error) + ". That side branch has ended, and the rest goes on");
  return true;
}

void Branches::fail(u32 branch, const std::exception_ptr& error) {
  if (!end_alone(branch, error, Duration::zero())) run_state_->fail(error);
}

void Branches::fault(u32 branch, const std::exception_ptr& error) {
  if (end_alone(branch, error, default_stop_timeout)) return;
  run_state_->report(error);
  run_state_->faulted = true;
}

void Branches::end_faulted(bool is_final) {
  const std::scoped_lock lock(mutex_);
  for (State& state : states_) {
    if (state.due && !state.has_failed && (is_final || Clock::now() >= *state.due))
      state.has_failed = true;
  }
}

}  // namespace headrace::detail
