// The state of a plan's side branches, each of which fails alone.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "plan/plan.hpp"
#include "run/log.hpp"
#include "run/run_state.hpp"

namespace headrace::detail {

// For any thread. Branch 0 is the main path, whose failure is the run's. So is a failure that
// reaches the main path, or that leaves the run with no sink.
class Branches {
 public:
  Branches(const CheckedGraph& checked, std::shared_ptr<RunState> run_state, Log log);

  // Nothing in the branch can go on.
  void fail(u32 branch, const std::exception_ptr& error);
  // A stage in it has failed. Its earlier records get `default_stop_timeout` to be answered.
  void fault(u32 branch, const std::exception_ptr& error);
  // Ends the branches whose time after a fault is over, or with `is_final`, all that have had one.
  void end_faulted(bool is_final);

  bool fails_alone(u32 branch) const;
  bool has_failed(u32 branch) const { return states_[branch].has_failed; }

  // The main path is done, and the side branches' sinks take nothing.
  void give_up_waiting() { has_given_up_ = true; }
  // Whether the run ends without waiting for the branch.
  bool is_abandoned(u32 branch) const {
    return branch != 0 && (has_given_up_ || has_failed(branch));
  }

 private:
  struct State {
    std::vector<bool> ends;  // the branches that its failure ends
    bool has_sink = false;
    std::optional<Clock::time_point> due;  // when it counts as failed
    std::atomic<bool> has_failed = false;
  };

  bool leaves_run_going(u32 branch) const;
  // False if the failure is the run's.
  bool end_alone(u32 branch, const std::exception_ptr& error, Duration delay);

  std::shared_ptr<RunState> run_state_;
  Log log_;
  bool is_fed_by_link_ = false;
  mutable std::mutex mutex_;  // for each `due`
  std::vector<State> states_;
  std::atomic<bool> has_given_up_ = false;
};

}  // namespace headrace::detail
