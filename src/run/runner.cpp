// Sets a run up in order (plan, memory, teams, links, monitor, nodes), and stops it.
#include "run/runner.hpp"

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "base/cores.hpp"
#include "base/text.hpp"
#include "run/link_endpoints.hpp"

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
  executors_ = assembled.ends_sooner_on_cpu ? cpu_for_short_run(options) : open_executors(options);
  if (links_ && !executors_.gpus.empty() && links_->can_receive_on_gpu() &&
      executors_.main().registration(BufferPlace::gpu)->sees_peer_writes()) {
    receive_on_gpu(assembled.checked, options.device);
  }
  Plan planned = executors_.plan(std::move(assembled.checked), options);
  // Grids are started one by one, and then find their kernels in the cache.
  if (planned.grids.size() > 2) executors_.inspect(planned);
  current_ = std::make_unique<RunningPlan>(std::move(planned), executors_, run_state_, options);
  const Plan& plan = current_->plan();
  description_ = executors_.describe(plan);
  reserved_cores_.emplace(spinning_threads(plan), options.cores);
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    if (!plan.is_staged(plan.roles[role])) add_end(role, assembled, options);
  }

  try {
    current_->start_teams(executors_, cores);
    host_nodes_.prepare_sinks(plan);
    if (links_) start_links(cores);
    current_->start_monitor(report_answered_);
    const NodeContext node_context{spins_among(plan), options.log};
    host_nodes_.start_sinks(node_context, cores);
    start_sources(node_context, cores);
  } catch (...) {
    run_state_->fail(std::current_exception());
    shut_down(Duration::zero());
    throw;
  }
}

Runner::~Runner() { shut_down(default_stop_timeout); }

void Runner::add_end(u32 role, AssembledPipeline& assembled, const RunOptions& options) {
  const Executor& main = executors_.main();
  const u32 spins = spins_among(plan());
  const u32 index = plan().roles[role].nodes[0];
  const CheckedNode& node = plan().checked.nodes[index];
  const BufferPlace place = node.source_spec.buffers;
  std::shared_ptr<ReportSamples> report_samples;
  if (options.report && !node.link) {
    const bool on_gpu = place == BufferPlace::gpu && !executors_.gpus.empty();
    report_samples = report_samples_[index] = std::make_shared<ReportSamples>(
        on_gpu ? main.team_memory() : std::make_shared<TeamMemory>(),
        node.kind == CheckedNode::Kind::sink &&
            dtype_of(plan().checked.format_of(node.inputs[0]).element));
  }
  if (node.kind == CheckedNode::Kind::source) {
    const auto end = std::make_shared<SourceEndpoint>(current_->layout, role, current_->versions,
                                                      run_state_, spins, report_samples);
    current_->host_counters.sources[role] = end;
    if (node.link) {
      return link_ends_.incoming_ends.push_back(
          make_incoming_end(*current_->layout, role, end, main));
    }
    if (assembled.sources[index].is_users()) closed_inputs_.add_users_end(role);
    std::shared_ptr<BufferEndpoint> buffers;
    if (place != BufferPlace::none) {
      buffers = std::make_shared<BufferEndpoint>(current_->layout, end, main.registration(place),
                                                 run_state_, spins);
    }
    return host_nodes_.sources.push_back(
        {role, std::move(assembled.sources[index]), end, buffers, {}});
  }
  const auto end = std::make_shared<SinkEndpoint>(
      current_->layout, role, run_state_, current_->branches, spins, options.deadline,
      report_samples, node.link ? std::vector<u8>() : assembled.sinks[index].park);
  current_->host_counters.sinks[role] = end;
  if (node.link) {
    link_ends_.outgoing_ends[node.link->link_stream] = end;
    return;
  }
  const auto delivery = std::make_shared<Delivery>();
  if (assembled.sinks[index].attach) assembled.sinks[index].attach(end);
  if (assembled.sinks[index].open) {
    current_->host_counters.delivered[role] = [delivery, end] {
      const u64 records = delivery->records.get();
      return std::min(records, end->results_before_park());
    };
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
  link_ends_.versions = current_->versions;
  link_ends_.spins = spins_among(plan());
  link_ends_.core = cores.next();
  links_->start(std::move(link_ends_));

  for (u32 role = 0; role < plan().roles.size(); ++role) {
    const CheckedNode& node = plan().first_node(plan().roles[role]);
    if (!node.link || node.inputs.empty()) continue;
    current_->host_counters.delivered[role] = [links = links_,
                                               link_stream = node.link->link_stream] {
      return links->answered(link_stream);
    };
  }
  report_answered_ = [layout = current_->layout, host_counters = current_->host_counters,
                      links = links_] {
    report_answered_records(layout->plan, host_counters.accounting(*layout), *links);
  };
}

// A file whose records are only held, such as a set-point, gets a head start. The other sources'
// first records would otherwise be filtered out by chance.
void Runner::start_sources(const NodeContext& node_context, CorePool& cores) {
  const CheckedGraph& checked = plan().checked;
  std::set<u32> early;  // components
  host_nodes_.start_sources(run_state_, node_context, cores, [&](u32 role) {
    const u32 node = plan().roles[role].nodes[0];
    if (!checked.nodes[node].source_spec.records || !checked.only_feeds_holds(node)) return false;
    early.insert(checked.nodes[node].component);
    return true;
  });
  const Clock::time_point due = deadline_after(1s);
  for (const RingPlan& ring : plan().rings) {
    if (!plan().input_of(ring.readers[0]).is_held() ||
        !early.contains(plan().first_node(plan().roles[ring.writer]).component)) {
      continue;
    }
    const PlanLayout& layout = *current_->layout;
    wait_until(due, [&] {
      return layout.produced(ring.writer) > plan().start || layout.ended(ring.writer);
    });
  }
  host_nodes_.start_sources(run_state_, node_context, cores, [](u32 /*role*/) { return true; });
}

u64 Runner::set(const std::map<std::string, Settings>& settings_by_node, Duration timeout) const {
  if (links_) return links_->set(settings_by_node, timeout);
  return current_->versions->set(settings_by_node, timeout,
                                 [&] { return run_state_->halted || run_state_->failed; });
}

bool Runner::is_drained() const {
  return current_->accounting().drained() && (!links_ || links_->are_done());
}

bool Runner::wait(Duration timeout) const {
  return wait_until(deadline_after(timeout), [&] {
    return stopped_ || run_state_->failed || run_state_->faulted || is_drained();
  });
}

bool Runner::drain(Duration timeout) {
  return wait_until(deadline_after(timeout), [&] {
    return run_state_->stopping || run_state_->failed ||
           !closed_inputs_.is_moving(*current_->layout, current_->host_counters, work_timeout_);
  });
}

std::vector<std::string> Runner::unfinished() const {
  std::vector<std::string> lines;
  if (!stopped_ || current_->host_counters.delivered.empty()) return lines;
  const RecordAccounting accounting = current_->accounting();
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
  for (u32 role = 0; role < plan().roles.size() && lines.empty(); ++role) {
    if (!accounting.owes_last_results(role) || plan().branch_of(plan().roles[role]) != 0) continue;
    lines.push_back(plan().name_of(plan().roles[role]) +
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
  const ShutdownResult shutdown = current_->halt_teams(stop_due_, work_timeout_);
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
  join(current_->monitor, "the log");
  if (links_) {
    // Records that come back through one link may answer those of another, so one round may not be
    // enough.
    for (u64 round = 0; round < current_->host_counters.sources.size(); ++round) report_answered_();
    if (const std::optional<std::string> error = links_->leave(run_state_->reason())) {
      run_state_->fail(std::make_exception_ptr(Error(*error)));
    }
  }
  if (shutdown == ShutdownResult::stage_running) {
    last_accounting_.emplace(current_->accounting());
  }
  reserved_cores_.reset();
  stopped_ = true;
}

Counters Runner::counters() const {
  const bool stopped = stopped_;
  Counters counters;
  (stopped && last_accounting_ ? *last_accounting_ : current_->accounting())
      .count(counters, stopped);
  for (const SourceNode& input : host_nodes_.sources) {
    counters.incomplete += input.end->incomplete();
    if (input.source.count) input.source.count(counters);
  }
  for (const SinkNode& output : host_nodes_.sinks) {
    output.end->count(counters);
    std::ranges::find(counters.nodes, output.sink.node, &NodeCounters::name)->latency =
        output.end->latencies().summary();
  }
  counters.latency = latencies()->summary();
  current_->count_times(counters);
  return counters;
}

ReportSamples::Kept Runner::report_samples(u32 node) const {
  return report_samples_.contains(node) ? report_samples_.at(node)->kept() : ReportSamples::Kept{};
}

std::unique_ptr<LatencyHistogram> Runner::latencies() const {
  auto all = std::make_unique<LatencyHistogram>();
  for (const SinkNode& output : host_nodes_.sinks) all->add(output.end->latencies());
  return all;
}

}  // namespace headrace::detail
