// Takes a run from one plan to the next.
//
// Each source ends its old ring with a cut marker, and goes on in the new one. Each sink does the
// same when it meets that marker. A new role with no state to take over runs before the cut. Any
// other begins once the old roles that had its stages have passed the marker on, and their state is
// copied. On a GPU that holds for a whole grid, so the main path never waits for a side branch.
#pragma once

#include <memory>

#include "run/plan_change.hpp"
#include "run/running_plan.hpp"

namespace headrace::detail {

class HandOver {
 public:
  // Starts the teams that wait for nothing. If it throws, the earlier plan has not noticed.
  HandOver(std::shared_ptr<RunningPlan> from, std::shared_ptr<RunningPlan> to, PlanChange change,
           std::shared_ptr<RunState> run_state);

  const PlanChange& change() const { return change_; }

  // Cuts every stream, and returns the number of the first record of the new plan's first source.
  // Throws `InputError` if a sink that was to go on has ended, and nothing has changed then.
  u64 cut();
  // Does the rest, on a thread of its own. Returns when that is done, or the run is over.
  void finish() noexcept;

  // For any thread.
  void cancel() { is_cancelled_ = true; }
  // The new plan has all its teams and sources.
  bool is_done() const { return is_done_; }
  // Whether only the program can help it on: by taking results, or by sending the rest of the
  // records that a join has waiting.
  bool waits_for_program() const;

 private:
  // Roles that begin together.
  using Group = std::vector<u32>;

  void append_sink_rings() const;
  std::vector<u64> first_numbers(const std::vector<u64>& cuts) const;
  bool is_finished(u32 former_role) const;
  bool has_left_state(u32 former_role) const;
  bool try_to_begin(const Group& group) const;
  bool step();

  std::shared_ptr<RunningPlan> from_;
  std::shared_ptr<RunningPlan> to_;
  PlanChange change_;
  std::shared_ptr<RunState> run_state_;
  std::vector<Group> waiting_;
  std::vector<std::shared_ptr<SourceNode>> uncut_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> is_done_ = false;
};

// Throws the `InputError` for a sink that a new pipeline keeps, although it takes no more results.
[[noreturn]] void refuse_ended_sink(const std::string& node);

}  // namespace headrace::detail
