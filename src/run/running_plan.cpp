// Makes a plan's ends, starts its grids, its monitor and its nodes, and halts them.
#include "run/running_plan.hpp"

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "run/monitor_thread.hpp"

namespace headrace::detail {

bool wait_until(Clock::time_point deadline, const std::function<bool()>& done) {
  while (!done()) {
    const Duration left = deadline - Clock::now();
    if (left <= Duration::zero()) return false;
    std::this_thread::sleep_for(std::min<Duration>(left, std::chrono::microseconds(500)));
  }
  return true;
}

RunningPlan::RunningPlan(Plan planned, AssembledPipeline& assembled, const HostNodes& earlier,
                         const Executors& executors, std::shared_ptr<RunMemory> memory,
                         std::shared_ptr<RunState> run_state, const RunOptions& options)
    : layout(std::make_shared<PlanLayout>(std::move(planned), std::move(memory))),
      versions(std::make_shared<ParameterVersions>(layout)),
      description(executors.describe(plan())),
      host_counters{.branches = std::make_shared<Branches>(plan().checked, run_state, options.log)},
      executions(plan().grids.size()),
      first_plans(plan().checked.nodes.size()),
      run_state_(std::move(run_state)),
      options_(options) {
  for (u32 role = 0; role < plan().roles.size(); ++role) {
    const u32 index = plan().roles[role].nodes[0];
    const CheckedNode& node = plan().checked.nodes[index];
    const bool is_kept = assembled.kept_ends.contains(node.name);
    if (node.kind == CheckedNode::Kind::source) {
      add_source(role, std::move(assembled.sources[index]),
                 is_kept ? earlier.source_named(node.name) : nullptr, executors.main());
    } else if (node.kind == CheckedNode::Kind::sink) {
      add_sink(role, std::move(assembled.sinks[index]),
               is_kept ? earlier.sink_named(node.name) : nullptr);
    }
  }
}

std::shared_ptr<ReportSamples> RunningPlan::report_samples_for(const CheckedNode& node) const {
  if (!options_.report || node.link) return nullptr;
  const RunMemory& memory = *layout->run_memory;
  const TeamMemory& place = node.has_gpu_buffers() ? memory.main_memory() : memory.team_memory(0);
  return std::make_shared<ReportSamples>(
      std::shared_ptr<const TeamMemory>(layout->run_memory, &place),
      !node.inputs.empty() && dtype_of(plan().checked.format_of(node.inputs[0]).element));
}

void RunningPlan::add_source(u32 role, Source source, std::shared_ptr<SourceNode> kept,
                             const Executor& main) {
  const CheckedNode& node = plan().first_node(plan().roles[role]);
  const u32 spins = spins_among(plan());
  const auto ring = host_counters.sources[role] =
      std::make_shared<SourceRing>(layout, role, versions);
  if (!kept) {
    const std::shared_ptr<ReportSamples> samples = report_samples_for(node);
    const auto end = std::make_shared<SourceEndpoint>(ring, run_state_, spins, samples);
    if (node.link)
      return link_ends.incoming_ends.push_back(make_incoming_end(*layout, role, end, main));
    kept = std::make_shared<SourceNode>(SourceNode{std::move(source), end, samples});
    if (const BufferPlace place = node.source_spec.buffers; place != BufferPlace::none) {
      kept->buffers = std::make_shared<BufferEndpoint>(layout->run_memory, end,
                                                       main.registration(place), run_state_, spins);
    }
  }
  if (kept->source.is_users()) closed_inputs.add_users_end(role);
  host_counters.given_up[role] = [end = kept->end] { return end->given_up(); };
  host_nodes.sources[role] = std::move(kept);
}

void RunningPlan::add_sink(u32 role, Sink sink, std::shared_ptr<SinkNode> kept) {
  const CheckedNode& node = plan().first_node(plan().roles[role]);
  const auto ring = host_counters.sinks[role] =
      std::make_shared<SinkRing>(layout, role, host_counters.branches);
  if (!kept) {
    const std::shared_ptr<ReportSamples> samples = report_samples_for(node);
    const auto end = std::make_shared<SinkEndpoint>(ring, run_state_, spins_among(plan()),
                                                    options_.deadline, samples, sink.park);
    if (node.link) {
      link_ends.outgoing_ends[node.link->link_stream] = end;
      return;
    }
    if (sink.attach) sink.attach(end);
    kept = std::make_shared<SinkNode>(SinkNode{std::move(sink), end, samples});
  }
  if (kept->sink.open) {
    host_counters.delivered[role] = [ring, delivery = kept->delivery] {
      return ring->share_of(delivery->records.get());
    };
  } else {
    closed_inputs.add_users_end(role);
  }
  host_nodes.sinks[role] = std::move(kept);
}

void RunningPlan::prepare_teams(const Executors& executors, CorePool& cores) {
  // Grids are loaded one by one, and then find their kernels in the cache.
  if (plan().grids.size() > 2) executors.inspect(plan());
  fault_attribution_ = std::make_shared<FaultAttribution>(options_.name, layout, host_counters);
  const auto fail = [branches = host_counters.branches, fault_attribution = fault_attribution_,
                     is_in_charge = is_in_charge_](const std::exception_ptr& error, u32 branch) {
    if (*is_in_charge) branches->fail(branch, fault_attribution->explain(error));
  };
  Offloads launchers;
  for (u32 role = 0; role < plan().roles.size(); ++role) {
    if (const u32 gpu = plan().roles[role].records_gpu;
        gpu != 0 && plan().is_staged(plan().roles[role]))
      launchers[{role, 0}] = executors.of(gpu).open_launcher(*layout, role);
  }
  for (auto grid = u32(executions.size()); grid-- > 0;) {
    if (plan().units_on(grid) == 0) continue;
    executions[grid] =
        grid == 0 && !launchers.empty()
            ? prepare_threads(layout, options_.lease, fail, cores, std::exchange(launchers, {}))
            : executors.of(plan().grids[grid].gpu).prepare(layout, grid, fail, cores);
  }
}

void RunningPlan::start_monitor(std::function<void()> each_round) {
  time_profile_ = std::make_shared<TimeProfile>(layout, host_counters);
  watchdog_ = std::make_shared<Watchdog>(layout, host_counters, executions, run_state_,
                                         fault_attribution_, options_);
  std::vector<std::shared_ptr<SourceEndpoint>> ends;
  for (const auto& [role, input] : host_nodes.sources) ends.push_back(input->end);
  const auto round = [ends, each_round = std::move(each_round)] {
    for (const std::shared_ptr<SourceEndpoint>& end : ends) {
      if (end->is_closed()) end->catch_up();
    }
    if (each_round) each_round();
  };
  monitor.emplace("headrace-watch", Monitor{layout, run_state_, host_counters, time_profile_,
                                            watchdog_, round, options_.log});
}

// A file whose records are only held, such as a set-point, gets a head start. The other sources'
// first records would otherwise be filtered out by chance.
void RunningPlan::start_nodes(CorePool& cores) const {
  const NodeContext node_context{spins_among(plan()), options_.log};
  host_nodes.start_sinks(node_context, cores);
  const CheckedGraph& checked = plan().checked;
  std::set<u32> early;  // components
  host_nodes.start_sources(run_state_, node_context, cores, [&](u32 role) {
    const u32 node = plan().roles[role].nodes[0];
    if (!checked.nodes[node].source_spec.records || !checked.only_feeds_holds(node)) return false;
    early.insert(checked.nodes[node].component);
    return true;
  });
  const Clock::time_point due = deadline_after(std::chrono::seconds(1));
  for (const RingPlan& ring : plan().rings) {
    if (!plan().input_of(ring.readers[0]).is_held() ||
        !early.contains(plan().first_node(plan().roles[ring.writer]).component)) {
      continue;
    }
    wait_until(due, [&] {
      return layout->produced(ring.writer) > plan().start || layout->ended(ring.writer);
    });
  }
  host_nodes.start_sources(run_state_, node_context, cores, [](u32 /*role*/) { return true; });
}

ShutdownResult RunningPlan::halt_teams(Clock::time_point due, Duration work_timeout) {
  if (!fault_attribution_ || layout->is_retired) return ShutdownResult::all_exited;
  const ShutdownResult shutdown =
      TeamShutdown{*layout,         host_counters, executions, *run_state_, *fault_attribution_,
                   watchdog_.get(), work_timeout}
          .halt_teams(due);
  if (shutdown != ShutdownResult::stage_running) fault_attribution_->rule_out();
  return shutdown;
}

bool RunningPlan::retire() {
  bool have_left = true;
  for (const auto& execution : executions) have_left &= !execution || execution->halt({});
  if (!have_left) return false;
  fault_attribution_->rule_out();
  return layout->is_retired = true;
}

Counters RunningPlan::counters(bool is_over) const {
  Counters counters;
  (is_over && last_accounting ? *last_accounting : accounting()).count(counters, is_over);
  for (const auto& execution : executions) {
    if (execution) counters.leases = std::max(counters.leases, execution->leases());
  }
  if (time_profile_) time_profile_->count(counters);
  return counters;
}

}  // namespace headrace::detail
