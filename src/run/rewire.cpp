// The `Runner`'s steps to a new plan: prepare it beside the running one, cut, and let the old go.
#include <algorithm>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "base/node_error.hpp"
#include "base/text.hpp"
#include "run/runner.hpp"

namespace headrace::detail {
namespace {

// Each earlier plan whose results have not been taken holds its memory.
constexpr u64 most_earlier_plans = 8;

}  // namespace

void Runner::check_rewirable() const {
  if (links_)
    throw InputError(
        "a run over several processes cannot be rewired; start it anew in all of them");
  if (run_state_->failed || run_state_->faulted)
    throw Error("cannot rewire a run that has failed: " + run_state_->reason());
  if (run_state_->stopping) throw Error("cannot rewire a run that has stopped");
}

Runner::Successor Runner::plan_successor(const RunningPlan& former,
                                         const Assemble& assemble) const {
  check_rewirable();
  auto [version, values] = former.versions->current();
  Predecessor predecessor{former.plan().checked, std::move(values)};
  for (const auto& [role, input] : former.host_nodes.sources)
    predecessor.sources[input->source.source_spec.node] = input->source;
  for (const auto& [role, output] : former.host_nodes.sinks)
    predecessor.sinks[output->sink.node] = output->sink;
  predecessor.capacity = [&](const Placement& placement) {
    return executors_.capacity_for(placement);
  };

  AssembledPipeline assembled = assemble(predecessor);
  for (const auto& [role, output] : former.host_nodes.sinks) {
    if (assembled.kept_ends.contains(output->sink.node) && output->end->is_over())
      refuse_ended_sink(output->sink.node);
  }
  Plan plan = executors_.replan(assembled.checked, options_);
  return {std::move(assembled), std::move(plan), version};
}

Rewiring Runner::preview_rewire(const Assemble& assemble) const {
  const std::shared_ptr<const RunningPlan> former = current();
  const Successor successor = plan_successor(*former, assemble);
  executors_.inspect(successor.plan);
  return PlanChange(former->plan(), successor.plan, successor.assembled.kept_ends).summary();
}

void Runner::await_last_change(Clock::time_point deadline) {
  const auto is_ready = [&] {
    check_rewirable();
    release_old_plans();
    const Plans all = plans();
    const std::scoped_lock lock(stop_mutex_);
    return !hand_over_ && all.size() <= most_earlier_plans &&
           std::ranges::all_of(all.back()->host_nodes.sinks, [](const auto& output) {
             return output.second->end->drop_idle_rings() <= most_earlier_plans;
           });
  };
  if (wait_until(deadline, is_ready)) return;
  throw Error(
      "an earlier change still has records under way; take their results, and send the records "
      "that a join waits for");
}

u64 Runner::rewire(const Assemble& assemble, Duration timeout) {
  const std::scoped_lock one_at_a_time(rewire_mutex_);
  await_last_change(deadline_after(timeout));
  const std::shared_ptr<RunningPlan> former = plans().back();
  Successor successor = plan_successor(*former, assemble);
  const auto next =
      std::make_shared<RunningPlan>(std::move(successor.plan), successor.assembled,
                                    former->host_nodes, executors_, memory_, run_state_, options_);
  PlanChange change(former->plan(), next->plan(), successor.assembled.kept_ends);
  std::shared_ptr<HandOver> hand_over;
  u64 first = 0;
  try {
    CorePool cores(options_.cores);
    next->prepare_teams(executors_, cores);
    next->host_nodes.prepare_sinks(next->plan());
    hand_over = std::make_shared<HandOver>(former, next, std::move(change), run_state_);
    next->host_nodes.open_sinks();
    first = switch_to(next, hand_over, successor.version);
  } catch (...) {
    if (plans().back() != next) next->halt_teams(Clock::now(), work_timeout_);
    throw;
  }
  // So that a file that was removed is whole when the call returns.
  wait_until(deadline_after(timeout), [&] {
    release_old_plans();
    const bool is_released = std::ranges::count(plans(), former) == 0;
    return is_released || run_state_->stopping || run_state_->failed || run_state_->faulted ||
           hand_over->waits_for_program();
  });
  return first;
}

// A `set` has not waited while the new plan was compiled, so it may have changed `version`'s
// values.
u64 Runner::switch_to(const std::shared_ptr<RunningPlan>& next, std::shared_ptr<HandOver> hand_over,
                      u64 version) {
  const std::scoped_lock no_stop(stop_mutex_);
  std::unique_lock no_set(set_mutex_);
  check_rewirable();
  const std::shared_ptr<const RunningPlan> former = current();
  const auto [latest, live_values] = former->versions->current();
  ParameterVersions::Values changed;
  for (u32 node = 0; node < next->first_plans.size(); ++node) {
    const std::optional<u32> kept = hand_over->change().former(node);
    next->first_plans[node] = kept ? former->first_plans[*kept] : plans_begun_;
    const BoundStage& stage = next->plan().checked.nodes[node].stage;
    if (!kept || !stage.is_live || latest == version) continue;
    changed[node] =
        with_live_values(stage, former->plan().checked.nodes[*kept].stage, live_values[*kept]);
  }
  next->versions->go_on_from(latest, std::move(changed));
  next->earlier_time = counters().elapsed;

  std::unique_lock no_counting(plans_mutex_);
  const u64 first = hand_over->cut();
  next->take_charge();
  plans_.push_back(next);
  ++plans_begun_;
  try {
    hand_over_thread_.emplace("headrace-rewire", [hand_over] { hand_over->finish(); });
    hand_over_ = std::move(hand_over);
    next->start_monitor();
    no_counting.unlock();
    no_set.unlock();
    reserved_cores_.emplace(spinning_threads(next->plan()), options_.cores);
    CorePool no_cores({});
    next->start_nodes(no_cores);
  } catch (...) {
    run_state_->fail(std::current_exception());
    throw;
  }
  return first;
}

// A plan goes once its teams have left, and the nodes that only it has are done.
void Runner::release_old_plans() {
  Plans released;  // freed after the locks are
  std::shared_ptr<HandOver> done;
  const std::scoped_lock no_stop(stop_mutex_);
  if (stopped_ || (hand_over_ && !hand_over_->is_done())) return;
  if (hand_over_thread_) hand_over_thread_->join_until(deadline_after(stop_grace));
  hand_over_thread_.reset();
  done = std::exchange(hand_over_, nullptr);

  const auto has_ended = [](std::optional<BackgroundThread>& thread) {
    return !thread || thread->join_until(Clock::now());
  };
  const Plans all = plans();
  for (const std::shared_ptr<RunningPlan>& plan : std::span(all).first(all.size() - 1)) {
    if (!plan->retire() || !plan->accounting().drained() || !has_ended(plan->monitor)) continue;
    Plans others = plans();
    std::erase(others, plan);
    const Ends kept(others);
    Ends own({plan});
    std::erase_if(own.sources, [&](const auto& input) { return kept.sources.contains(input); });
    std::erase_if(own.sinks, [&](const auto& output) { return kept.sinks.contains(output); });
    // A sink in shared memory stays until it is told, and one that is stalled is given up on.
    for (const auto& output : own.sinks) output->delivery->urgent = true;
    if (!std::ranges::all_of(own.sources,
                             [&](const auto& input) { return has_ended(input->thread); }) ||
        !std::ranges::all_of(own.sinks,
                             [&](const auto& output) { return has_ended(output->thread); })) {
      continue;
    }
    for (const auto& input : own.sources) {
      if (input->buffers) input->buffers->unregister(ShutdownResult::all_exited);
    }
    const std::scoped_lock lock(plans_mutex_);
    released_.add(*plan, true);
    for (const auto& input : own.sources) released_.add(*input);
    for (const auto& output : own.sinks) released_.add(*output);
    released_.keep_only_those_of(*plans_.back());
    std::erase(plans_, released.emplace_back(plan));
  }
}

}  // namespace headrace::detail
