// Sets a run up in order (plan, memory, teams, links, monitor, nodes), and stops it.
#include "run/runner.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "base/cores.hpp"
#include "base/text.hpp"
#include "run/link_endpoints.hpp"
#include "run/monitor_thread.hpp"

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;

template <class Done>
bool wait_until(Clock::time_point deadline, Done done) {
  while (!done()) {
    const Duration left = deadline - Clock::now();
    if (left <= Duration::zero()) return false;
    std::this_thread::sleep_for(std::min<Duration>(left, 500us));
  }
  return true;
}

}  // namespace

Runner::Runner(AssembledPipeline assembled, const RunOptions& options)
    : links_(assembled.links),
      work_timeout_(options.stall_timeout > 24h ? stop_grace : options.stall_timeout + 1s) {
  CorePool cores(options.cores);
  executors_ = open_executors(options);
  if (links_ && !executors_.gpus.empty() && links_->can_receive_on_gpu() &&
      executors_.main().registration(BufferPlace::gpu)->sees_peer_writes()) {
    receive_on_gpu(assembled.checked, options.device);
  }
  Plan planned = executors_.plan(std::move(assembled.checked), options);
  layout_ = std::make_shared<PlanLayout>(
      std::move(planned), [&](u64 bytes) { return executors_.main().allocate_host(bytes); },
      executors_.team_memories());
  versions_ = std::make_shared<ParameterVersions>(layout_);
  const Plan& plan = layout_->plan;
  description_ = executors_.describe(plan);
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    if (!plan.is_staged(plan.roles[role])) add_end(role, assembled, options);
  }

  fault_attribution_ = std::make_shared<FaultAttribution>(options.name, layout_, host_counters_);
  const auto fail = [run_state = run_state_,
                     fault_attribution = fault_attribution_](const std::exception_ptr& error) {
    run_state->fail(fault_attribution->explain(error));
  };
  executions_.resize(plan.grids() + 1);
  try {
    for (u32 grid = plan.grids() + 1; grid-- > 0;) {
      if (plan.units_on(grid) == 0) continue;
      executions_[grid] = executors_.of(grid).start(layout_, fail, cores);
    }
    host_nodes_.prepare_sinks(plan);
    if (links_) start_links(cores);
    start_monitor(options);
    host_nodes_.start_threads(run_state_, {spins_among(plan), options.log}, cores);
  } catch (...) {
    run_state_->fail(std::current_exception());
    shut_down(Duration::zero());
    throw;
  }
}

Runner::~Runner() { shut_down(default_stop_timeout); }

void Runner::add_end(u32 role, AssembledPipeline& assembled, const RunOptions& options) {
  const Executor& main = executors_.main();
  const u32 spins = spins_among(layout_->plan);
  const u32 index = layout_->plan.roles[role].nodes[0];
  const CheckedNode& node = layout_->plan.checked.nodes[index];
  const BufferPlace place = node.source_spec.buffers;
  std::shared_ptr<ReportSamples> report_samples;
  if (options.report && !node.link) {
    const bool on_gpu = place == BufferPlace::gpu && !executors_.gpus.empty();
    report_samples = report_samples_[index] = std::make_shared<ReportSamples>(
        on_gpu ? main.team_memory() : std::make_shared<TeamMemory>());
  }
  if (node.kind == CheckedNode::Kind::source) {
    const auto end = std::make_shared<SourceEndpoint>(layout_, role, versions_, run_state_, spins,
                                                      report_samples);
    host_counters_.sources[role] = end;
    if (node.link) {
      return link_ends_.incoming_ends.push_back(make_incoming_end(*layout_, role, end, main));
    }
    if (assembled.sources[index].is_users()) closed_inputs_.add_users_end(role);
    std::shared_ptr<BufferEndpoint> buffers;
    if (place != BufferPlace::none) {
      buffers = std::make_shared<BufferEndpoint>(layout_, end, main.registration(place), run_state_,
                                                 spins);
    }
    return host_nodes_.sources.push_back(
        {role, std::move(assembled.sources[index]), end, buffers, {}});
  }
  const auto end = std::make_shared<SinkEndpoint>(layout_, role, run_state_, spins,
                                                  options.deadline, report_samples);
  host_counters_.sinks[role] = end;
  if (node.link) {
    link_ends_.outgoing_ends[node.link->link_stream] = end;
    return;
  }
  const auto delivery = std::make_shared<Delivery>();
  if (assembled.sinks[index].attach) assembled.sinks[index].attach(end);
  if (assembled.sinks[index].open) {
    host_counters_.delivered[role] = [delivery] { return delivery->records.get(); };
  } else {
    closed_inputs_.add_users_end(role);
  }
  host_nodes_.sinks.push_back({role, std::move(assembled.sinks[index]), end, delivery, {}});
}

void Runner::start_links(CorePool& cores) {
  std::vector<std::shared_ptr<SourceEndpoint>> own;
  for (const SourceNode& input : host_nodes_.sources) own.push_back(input.end);
  link_ends_.stop_sources = [own, run_state = run_state_] {
    const bool was_open = !std::ranges::all_of(own, &SourceEndpoint::is_closed);
    run_state->stopping = true;
    for (const std::shared_ptr<SourceEndpoint>& end : own) end->close();
    return was_open;
  };
  link_ends_.run_state = run_state_;
  link_ends_.versions = versions_;
  link_ends_.spins = spins_among(layout_->plan);
  link_ends_.core = cores.next();
  links_->start(std::move(link_ends_));

  for (u32 role = 0; role < layout_->plan.roles.size(); ++role) {
    const CheckedNode& node = layout_->plan.first_node(layout_->plan.roles[role]);
    if (!node.link || node.inputs.empty()) continue;
    host_counters_.delivered[role] = [links = links_, link_stream = node.link->link_stream] {
      return links->answered(link_stream);
    };
  }
  report_answered_ = [layout = layout_, host_counters = host_counters_, links = links_] {
    report_answered_records(layout->plan, host_counters.accounting(*layout), *links);
  };
}

void Runner::start_monitor(const RunOptions& options) {
  time_profile_ = std::make_shared<TimeProfile>(layout_, host_counters_);
  watchdog_ = std::make_shared<Watchdog>(layout_, host_counters_, executions_, run_state_,
                                         fault_attribution_, options);
  monitor_.emplace("headrace-watch", Monitor{layout_, run_state_, host_counters_, time_profile_,
                                             watchdog_, report_answered_, options.log});
}

u64 Runner::set(const std::map<std::string, Settings>& settings_by_node, Duration timeout) const {
  if (links_) return links_->set(settings_by_node, timeout);
  return versions_->set(settings_by_node, timeout,
                        [&] { return run_state_->halted || run_state_->failed; });
}

bool Runner::is_drained() const {
  return host_counters_.accounting(*layout_).drained() && (!links_ || links_->are_done());
}

bool Runner::wait(Duration timeout) const {
  return wait_until(deadline_after(timeout), [&] {
    return stopped_ || run_state_->failed || run_state_->faulted || is_drained();
  });
}

bool Runner::drain(Duration timeout) {
  return wait_until(deadline_after(timeout), [&] {
    return run_state_->stopping || run_state_->failed ||
           !closed_inputs_.is_moving(*layout_, host_counters_, work_timeout_);
  });
}

std::vector<std::string> Runner::unfinished() const {
  std::vector<std::string> lines;
  if (!stopped_ || host_counters_.delivered.empty()) return lines;
  const RecordAccounting accounting = host_counters_.accounting(*layout_);
  for (const SourceNode& input : host_nodes_.sources) {
    if (!input.was_cut_short || !input.source.describe_cut) continue;
    const auto line = input.source.describe_cut(accounting.steps_of(input.role));
    if (line) lines.push_back(*line);
  }
  Counters before;
  Counters after;
  accounting.count(before, false);
  accounting.count(after, true);
  if (after.lost > before.lost) {
    lines.push_back("the stop left " + counted(after.lost - before.lost, "record") +
                    " unanswered; close the inputs and `wait` first");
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

  for (SourceNode& input : host_nodes_.sources) input.was_cut_short = !input.end->is_closed();
  run_state_->stopping = true;
  if (links_) links_->ask_to_stop();
  for (SourceNode& input : host_nodes_.sources) input.end->close();
  for (SourceNode& input : host_nodes_.sources) join(input.thread, input.source.source_spec.node);
  for (const SourceNode& input : host_nodes_.sources) {
    wait_until(deadline_after(stop_grace), [&] { return input.end->has_sent_all(); });
  }
  wait_until(
      due, [&] { return run_state_->failed || is_drained() || Clock::now() >= stop_due_.load(); });
  const ShutdownResult shutdown =
      TeamShutdown{*layout_,        host_counters_, executions_, *run_state_, *fault_attribution_,
                   watchdog_.get(), work_timeout_}
          .halt_teams(stop_due_);
  if (shutdown != ShutdownResult::stage_running) fault_attribution_->rule_out();
  // A stage that finishes later may read buffers that have been filled again.
  if (shutdown == ShutdownResult::stage_running) {
    for (const SinkNode& output : host_nodes_.sinks) output.end->take_nothing_later();
  }
  for (const SourceNode& input : host_nodes_.sources) {
    if (input.buffers) input.buffers->unregister(shutdown);
  }
  run_state_->halted = true;
  for (SinkNode& output : host_nodes_.sinks) output.delivery->urgent = true;
  for (SinkNode& output : host_nodes_.sinks) join(output.thread, output.sink.node);
  join(monitor_, "the log");
  if (links_) {
    // Records that come back through one link may answer those of another, so one round may not be
    // enough.
    for (u64 round = 0; round < host_counters_.sources.size(); ++round) report_answered_();
    if (const std::optional<std::string> error = links_->leave(run_state_->reason())) {
      run_state_->fail(std::make_exception_ptr(Error(*error)));
    }
  }
  if (shutdown == ShutdownResult::stage_running) {
    last_accounting_.emplace(host_counters_.accounting(*layout_));
  }
  stopped_ = true;
}

Counters Runner::counters() const {
  const bool stopped = stopped_;
  Counters counters;
  (stopped && last_accounting_ ? *last_accounting_ : host_counters_.accounting(*layout_))
      .count(counters, stopped);
  for (const SourceNode& input : host_nodes_.sources) {
    counters.incomplete += input.end->incomplete();
  }
  for (const auto& execution : executions_) {
    if (execution) counters.leases = execution->leases();
  }
  for (const SinkNode& output : host_nodes_.sinks) {
    output.end->count(counters);
    std::ranges::find(counters.nodes, output.sink.node, &NodeCounters::name)->latency =
        output.end->latencies().summary();
  }
  counters.latency = latencies()->summary();
  time_profile_->count(counters);
  return counters;
}

std::vector<std::shared_ptr<const ReportSample>> Runner::report_samples(u32 node) const {
  if (!report_samples_.contains(node)) return {};
  return report_samples_.at(node)->all();
}

std::unique_ptr<LatencyHistogram> Runner::latencies() const {
  auto all = std::make_unique<LatencyHistogram>();
  for (const SinkNode& output : host_nodes_.sinks) all->add(output.end->latencies());
  return all;
}

}  // namespace headrace::detail
