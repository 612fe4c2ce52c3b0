// Sets a run up in order (plan, memory, teams, links, monitor, nodes), and stops it.
#include "run/runner.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "base/cores.hpp"
#include "base/text.hpp"

namespace headrace::detail {

using namespace std::chrono_literals;

Runner::Ends::Ends(const Plans& plans) {
  for (const std::shared_ptr<RunningPlan>& plan : plans) {
    for (const auto& [role, input] : plan->host_nodes.sources) sources.insert(input);
    for (const auto& [role, output] : plan->host_nodes.sinks) sinks.insert(output);
  }
}

Runner::Runner(AssembledPipeline assembled, const RunOptions& options)
    : options_(options),
      links_(assembled.links),
      work_timeout_(options.stall_timeout > 24h ? stop_grace : options.stall_timeout + 1s) {
  CorePool cores(options.cores);
  executors_ = assembled.ends_sooner_on_cpu ? cpu_for_short_run(options) : open_executors(options);
  if (links_ && !executors_.gpus.empty() && links_->can_receive_on_gpu() &&
      executors_.main().registration(BufferPlace::gpu)->sees_peer_writes()) {
    receive_on_gpu(assembled.checked, options.device);
  }
  Plan planned = executors_.plan(assembled.checked, options);
  memory_ = executors_.make_run_memory();
  RunningPlan& first = *plans_.emplace_back(std::make_shared<RunningPlan>(
      std::move(planned), assembled, HostNodes{}, executors_, memory_, run_state_, options));
  const Plan& plan = first.plan();
  reserved_cores_.emplace(spinning_threads(plan), options.cores);
  try {
    first.take_charge();
    first.prepare_teams(executors_, cores);
    // A kernel's first launch waits for those that are running, so the main path's comes last.
    for (auto role = u32(plan.roles.size()); role-- > 0;) {
      if (plan.is_staged(plan.roles[role]) && plan.roles[role].grid != 1)
        first.execution_of(role).begin(role);
    }
    if (plan.gpus() != 0 && first.executions[1]) first.executions[1]->begin(0);
    first.host_nodes.prepare_sinks(plan);
    if (links_) start_links(first, cores);
    first.start_monitor(report_answered_);
    first.host_nodes.open_sinks();
    first.start_nodes(cores);
  } catch (...) {
    run_state_->fail(std::current_exception());
    shut_down(Duration::zero());
    throw;
  }
}

Runner::~Runner() { shut_down(default_stop_timeout); }

Runner::Plans Runner::plans() const {
  const std::scoped_lock lock(plans_mutex_);
  return plans_;
}

void Runner::start_links(RunningPlan& plan, CorePool& cores) {
  std::vector<std::pair<std::shared_ptr<SourceEndpoint>, std::shared_ptr<std::atomic<bool>>>> own;
  for (const auto& [role, input] : plan.host_nodes.sources)
    own.emplace_back(input->end, input->stopping);
  LinkEndpoints& ends = plan.link_ends;
  ends.stop_sources = [own, run_state = run_state_] {
    bool was_open = false;
    for (const auto& [end, stopping] : own) was_open |= !end->is_closed();
    run_state->stopping = true;
    for (const auto& [end, stopping] : own) *stopping = true, end->close();
    return was_open;
  };
  ends.run_state = run_state_;
  ends.versions = plan.versions;
  ends.spins = spins_among(plan.plan());
  ends.core = cores.next();
  links_->start(std::move(ends));

  for (u32 role = 0; role < plan.plan().roles.size(); ++role) {
    const CheckedNode& node = plan.plan().first_node(plan.plan().roles[role]);
    if (!node.link || node.inputs.empty()) continue;
    plan.host_counters.delivered[role] = [links = links_, link_stream = node.link->link_stream] {
      return links->answered(link_stream);
    };
  }
  report_answered_ = [layout = plan.layout, host_counters = plan.host_counters, links = links_] {
    report_answered_records(layout->plan, host_counters.accounting(*layout), *links);
  };
}

// A source that has yet to reach its cut still feeds the plan before, which therefore takes as much
// of the change as it can.
u64 Runner::set(const std::map<std::string, Settings>& settings_by_node, Duration timeout) const {
  if (links_) return links_->set(settings_by_node, timeout);
  const std::scoped_lock lock(set_mutex_);
  const Plans all = plans();
  const auto has_ended = [&] { return run_state_->halted || run_state_->failed; };
  const u64 version = all.back()->versions->set(settings_by_node, timeout, has_ended);
  for (const std::shared_ptr<RunningPlan>& plan : std::span(all).first(all.size() - 1)) {
    const auto is_open = [](const auto& source) { return source.second->is_open(); };
    if (std::ranges::none_of(plan->host_counters.sources, is_open)) continue;
    std::map<std::string, Settings> own = settings_by_node;
    std::erase_if(own, [&](const auto& entry) {
      return std::ranges::count(plan->plan().checked.nodes, entry.first, &CheckedNode::name) == 0;
    });
    try {
      plan->versions->set(own, timeout, has_ended);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its results keep their version.
    }
  }
  return version;
}

bool Runner::is_drained() const {
  const auto has_drained = [](const auto& plan) { return plan->accounting().drained(); };
  return std::ranges::all_of(plans(), has_drained) && (!links_ || links_->are_done());
}

bool Runner::wait(Duration timeout) const {
  return wait_until(deadline_after(timeout), [&] {
    return stopped_ || run_state_->failed || run_state_->faulted || is_drained();
  });
}

bool Runner::drain(Duration timeout) {
  const auto is_moving = [&](const std::shared_ptr<RunningPlan>& plan) {
    return plan->closed_inputs.is_moving(*plan->layout, plan->host_counters, work_timeout_);
  };
  return wait_until(deadline_after(timeout), [&] {
    return run_state_->stopping || run_state_->failed || std::ranges::none_of(plans(), is_moving);
  });
}

std::vector<std::string> Runner::unfinished() const {
  std::vector<std::string> lines;
  const Plans all = plans();
  const RunningPlan& newest = *all.back();
  if (!stopped_ || newest.host_counters.delivered.empty()) return lines;
  for (const auto& [role, input] : newest.host_nodes.sources) {
    if (!input->was_cut_short || !input->source.describe_cut) continue;
    if (const auto line = input->source.describe_cut(input->end->offered())) lines.push_back(*line);
  }
  u64 unanswered = 0;
  for (const std::shared_ptr<RunningPlan>& plan : all) {
    const RecordAccounting accounting = plan->accounting();
    Counters before;
    Counters after;
    accounting.count(before, false);
    accounting.count(after, true);
    unanswered += after.lost - std::min(after.lost, before.lost);
  }
  if (unanswered != 0) {
    lines.push_back("the stop left " + counted(unanswered, "record") +
                    " unanswered; close the inputs and `wait` first");
  }
  const RecordAccounting accounting = newest.accounting();
  const Plan& plan = newest.plan();
  for (u32 role = 0; role < plan.roles.size() && lines.empty(); ++role) {
    if (!accounting.owes_last_results(role) || plan.branch_of(plan.roles[role]) != 0) continue;
    lines.push_back(plan.name_of(plan.roles[role]) +
                    ": the stop came before its last result; close the inputs and `wait` first");
  }
  return lines;
}

void Runner::stop(Duration timeout) {
  shut_down(timeout);
  run_state_->rethrow();
}

void Runner::shut_down(Duration timeout) noexcept {
  // The last part of the timeout is reserved for the teams and threads to exit.
  const Clock::time_point due = deadline_after(timeout - std::min<Duration>(timeout / 10, 10ms));
  for (auto seen = stop_due_.load(); due < seen && !stop_due_.compare_exchange_weak(seen, due);) {
  }
  const std::scoped_lock lock(stop_mutex_);
  if (stopped_) return;
  const auto join = [&](std::optional<BackgroundThread>& thread, const std::string& name) {
    if (!thread || thread->join_until(deadline_after(stop_grace))) return;
    run_state_->fail(std::make_exception_ptr(Error(still_busy(name))));
  };

  const Plans all = plans();
  const Ends ends(all);
  for (const auto& input : ends.sources) input->was_cut_short = !input->end->is_closed();
  run_state_->stopping = true;
  for (const auto& input : ends.sources) input->ask_to_stop();
  if (links_) links_->ask_to_stop();
  for (const auto& input : ends.sources) input->end->close();
  for (const auto& input : ends.sources) join(input->thread, input->source.source_spec.node);
  for (const auto& input : ends.sources)
    wait_until(deadline_after(stop_grace), [&] { return input->end->catch_up(); });
  wait_until(
      due, [&] { return run_state_->failed || is_drained() || Clock::now() >= stop_due_.load(); });
  if (hand_over_) hand_over_->cancel();
  join(hand_over_thread_, "the rewiring");

  ShutdownResult shutdown = ShutdownResult::all_exited;
  for (const auto& plan : all)
    shutdown = std::max(shutdown, plan->halt_teams(stop_due_, work_timeout_));
  // A stage that finishes later may read buffers that have been filled again.
  const bool is_stage_running = shutdown == ShutdownResult::stage_running;
  for (const auto& plan : is_stage_running ? all : Plans()) {
    for (const auto& [role, output] : plan->host_nodes.sinks)
      plan->host_counters.sinks.at(role)->take_nothing_later();
  }
  for (const auto& input : ends.sources) {
    if (input->buffers) input->buffers->unregister(shutdown);
  }
  // A sink goes on to a later plan's results only from one that is retired, or has ended.
  for (const auto& plan : std::span(all).first(all.size() - 1)) {
    if (!is_stage_running && plan->accounting().drained()) plan->layout->is_retired = true;
  }
  run_state_->halted = true;
  for (const auto& output : ends.sinks) output->delivery->urgent = true;
  for (const auto& output : ends.sinks) join(output->thread, output->sink.node);
  for (const auto& plan : all) join(plan->monitor, "the log");
  if (links_) {
    // Records that come back through one link may answer those of another, so one round may not be
    // enough.
    for (u64 round = 0; round < all[0]->host_counters.sources.size(); ++round) report_answered_();
    if (const std::optional<std::string> error = links_->leave(run_state_->reason())) {
      run_state_->fail(std::make_exception_ptr(Error(*error)));
    }
  }
  for (const auto& plan : is_stage_running ? all : Plans())
    plan->last_accounting.emplace(plan->accounting());
  reserved_cores_.reset();
  stopped_ = true;
}

// The caller holds `plans_mutex_`.
RunTotals Runner::totals_of(const Plans& plans, bool is_stopped) const {
  RunTotals totals = released_;
  for (const std::shared_ptr<RunningPlan>& plan : plans) totals.add(*plan, is_stopped);
  const Ends ends(plans);
  for (const auto& input : ends.sources) totals.add(*input);
  for (const auto& output : ends.sinks) totals.add(*output);
  return totals;
}

Counters Runner::counters() const {
  const bool is_stopped = stopped_;
  const std::scoped_lock lock(plans_mutex_);
  return totals_of(plans_, is_stopped).counters(*plans_.back());
}

std::unique_ptr<LatencyHistogram> Runner::latencies() const {
  auto all = std::make_unique<LatencyHistogram>();
  const std::scoped_lock lock(plans_mutex_);
  all->add(totals_of(plans_, false).latencies());
  return all;
}

}  // namespace headrace::detail
