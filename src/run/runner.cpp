#include "run/runner.hpp"

#include <algorithm>
#include <headrace/stderr_log.hpp>
#include <thread>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "base/cores.hpp"
#include "base/settings.hpp"
#include "run/link_ends.hpp"
#include "run/monitor.hpp"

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

void check_element(std::string_view node, const Element& wanted, const Element& carried) {
  if (wanted == carried || wanted.columns.empty()) return;
  refuse(node, "carries " + text_of(carried) + ", not " + text_of(wanted) + "; ask for that type");
}

[[noreturn]] void refuse_end(std::string_view node, const char* type,
                             const std::vector<std::string>& names) {
  throw InputError(in_quotes(node) + " is not a node of type " + type + " in this run" +
                   suggestion(node, names));
}

}  // namespace

// Several threads log, and the user's function is called by one at a time.
Log line_by_line(Log log) {
  if (!log) {
    log = [out = std::make_shared<StderrLog>()](const std::string& line) {
      out->write(line + "\n");
    };
  }
  return [log, mutex = std::make_shared<std::mutex>()](const std::string& line) {
    const std::scoped_lock lock(*mutex);
    log(line);
  };
}

Runner::Runner(Assembly assembly, const RunOptions& options)
    : links_(assembly.links),
      longest_work_(options.stall_timeout > 24h ? stop_grace : options.stall_timeout + 1s) {
  Cores cores(options.cores);
  executors_ = open_executors(options);
  if (links_ && !executors_.gpus.empty() && links_->reach_gpu() &&
      executors_.main().registration(BufferPlace::gpu)->sees_peer_writes()) {
    receive_on_gpu(assembly.checked, options.device);
  }
  Plan planned = executors_.plan(std::move(assembly.checked), options);
  layout_ = std::make_shared<PlanLayout>(
      std::move(planned), [&](u64 bytes) { return executors_.main().allocate_shared(bytes); },
      executors_.spaces());
  versions_ = std::make_shared<ParameterVersions>(layout_);
  const Plan& plan = layout_->plan;
  description_ = executors_.describe(plan);
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    if (!plan.is_staged(plan.roles[role])) add_end(role, assembly, options);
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
    for (const Exit& exit : exits_) {
      if (!exit.sink.prepare) continue;
      exit.sink.prepare(format_of(exit), plan.first_node(plan.roles[exit.role]).resume_from);
    }
    if (links_) start_links(cores);
    start_monitor(options);
    start_nodes(cores, options.log);
  } catch (...) {
    run_state_->fail(std::current_exception());
    shut_down(Duration::zero());
    throw;
  }
}

Runner::~Runner() { shut_down(default_stop_timeout); }

void Runner::add_end(u32 role, Assembly& assembly, const RunOptions& options) {
  const Executor& main = executors_.main();
  const u32 spins = spins_among(layout_->plan);
  const u32 index = layout_->plan.roles[role].nodes[0];
  const CheckedNode& node = layout_->plan.checked.nodes[index];
  const BufferPlace place = node.source_spec.buffers;
  std::shared_ptr<ReportSamples> report_samples;
  if (options.report && !node.link) {
    const bool on_gpu = place == BufferPlace::gpu && !executors_.gpus.empty();
    report_samples = report_samples_[index] =
        std::make_shared<ReportSamples>(on_gpu ? main.space() : std::make_shared<TeamMemory>());
  }
  if (node.kind == CheckedNode::Kind::source) {
    const auto end =
        std::make_shared<SourceEnd>(layout_, role, versions_, run_state_, spins, report_samples);
    host_counters_.sources[role] = end;
    if (node.link) return link_ends_.entrances.push_back(link_entrance(*layout_, role, end, main));
    if (assembly.sources[index].is_users()) closed_inputs_.add_users_end(role);
    std::shared_ptr<BufferEnd> buffers;
    if (place != BufferPlace::none) {
      buffers =
          std::make_shared<BufferEnd>(layout_, end, main.registration(place), run_state_, spins);
    }
    return entrances_.push_back({role, std::move(assembly.sources[index]), end, buffers, {}});
  }
  const auto end =
      std::make_shared<SinkEnd>(layout_, role, run_state_, spins, options.deadline, report_samples);
  host_counters_.sinks[role] = end;
  if (node.link) {
    link_ends_.exits[node.link->crossing] = end;
    return;
  }
  const auto delivery = std::make_shared<Delivery>();
  if (assembly.sinks[index].attach) assembly.sinks[index].attach(end);
  if (assembly.sinks[index].open) {
    host_counters_.delivered[role] = [delivery] { return delivery->records.get(); };
  } else {
    closed_inputs_.add_users_end(role);
  }
  exits_.push_back({role, std::move(assembly.sinks[index]), end, delivery, {}});
}

void Runner::start_links(Cores& cores) {
  std::vector<std::shared_ptr<SourceEnd>> own;
  for (const Entrance& entrance : entrances_) own.push_back(entrance.end);
  link_ends_.stop_sources = [own, run_state = run_state_] {
    const bool was_open = !std::ranges::all_of(own, &SourceEnd::is_closed);
    run_state->stopping = true;
    for (const std::shared_ptr<SourceEnd>& end : own) end->close();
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
    host_counters_.delivered[role] = [links = links_, crossing = node.link->crossing] {
      return links->answered(crossing);
    };
  }
  tell_links_ = [layout = layout_, host_counters = host_counters_, links = links_] {
    tell_answers(layout->plan, host_counters.accounting(*layout), *links);
  };
}

void Runner::start_monitor(const RunOptions& options) {
  time_profile_ = std::make_shared<TimeProfile>(layout_, host_counters_);
  watchdog_ = std::make_shared<Watchdog>(layout_, host_counters_, executions_, run_state_,
                                         fault_attribution_, options);
  monitor_.emplace("headrace-watch", Monitor{layout_, run_state_, host_counters_, time_profile_,
                                             watchdog_, tell_links_, options.log});
}

const Format& Runner::format_of(const Exit& exit) const {
  return layout_->plan.rings[layout_->plan.roles[exit.role].in_rings[0].ring].format;
}

void Runner::start_nodes(Cores& cores, const Log& log) {
  const Services services{spins_among(layout_->plan), log};
  // A sink that was not prepared can still refuse the run, so it opens before any file changes.
  std::map<u32, Sink::Drain> drains;
  for (const Exit& exit : exits_) {
    if (exit.sink.open && !exit.sink.prepare) drains[exit.role] = exit.sink.open(format_of(exit));
  }
  for (Exit& exit : exits_) {
    if (!exit.sink.open) continue;
    if (exit.sink.prepare) drains[exit.role] = exit.sink.open(format_of(exit));
    exit.delivery->services = services;
    exit.thread.emplace(
        "headrace-sink",
        [drain = std::move(drains[exit.role]), reader = Reader<std::byte>(exit.end),
         run_state = run_state_, delivery = exit.delivery] {
          try {
            drain(reader, *delivery);
          } catch (...) {
            run_state->fail(std::current_exception());
          }
        },
        cores.next());
  }
  for (Entrance& entrance : entrances_) {
    if (entrance.source.is_users()) continue;
    entrance.thread.emplace(
        "headrace-source",
        [source = entrance.source, end = entrance.end, buffers = entrance.buffers,
         run_state = run_state_, services] {
          try {
            if (source.lend) source.lend(Buffers(buffers), run_state->stopping, services);
            if (source.play) source.play(*end, run_state->stopping, services);
          } catch (...) {
            run_state->report(std::current_exception());
          }
          end->close();
        },
        cores.next());
  }
}

const Runner::Entrance& Runner::users_entrance(std::string_view node, bool has_buffers) const {
  std::vector<std::string> names;
  for (const Entrance& entrance : entrances_) {
    const Source& source = entrance.source;
    if (!source.is_users() || names.emplace_back(source.source_spec.node) != node) continue;
    if (has_buffers == bool(entrance.buffers)) return entrance;
    refuse(node, has_buffers ? "has no `buffers`; set them to host or gpu"
                             : "has `buffers`, and so no writer; ask the run for its buffers");
  }
  refuse_end(node, "input", names);
}

std::shared_ptr<WriterCore> Runner::writer(std::string_view node, const Element& element) const {
  const Entrance& entrance = users_entrance(node, false);
  check_element(node, element, entrance.source.source_spec.format.element);
  return entrance.end;
}

std::shared_ptr<BuffersCore> Runner::buffers(std::string_view node) const {
  return users_entrance(node, true).buffers;
}

std::shared_ptr<ReaderCore> Runner::reader(std::string_view node, const Element& element) const {
  std::vector<std::string> names;
  for (const Exit& exit : exits_) {
    if (exit.sink.open || names.emplace_back(exit.sink.node) != node) continue;
    check_element(node, element, format_of(exit).element);
    return exit.end;
  }
  refuse_end(node, "output", names);
}

StreamType Runner::type_of(std::string_view node) const {
  std::map<std::string, Format, std::less<>> formats;
  for (const Entrance& entrance : entrances_) {
    const SourceSpec& source_spec = entrance.source.source_spec;
    if (entrance.source.is_users()) formats[source_spec.node] = source_spec.format;
  }
  for (const Exit& exit : exits_) {
    if (!exit.sink.open) formats[exit.sink.node] = format_of(exit);
  }
  if (const auto found = formats.find(node); found != formats.end()) {
    return {found->second.element, found->second.shape.extents, found->second.varies};
  }
  std::vector<std::string> names;
  for (const auto& entry : formats) names.push_back(entry.first);
  refuse_end(node, "input or output", names);
}

std::map<std::string, std::string> Runner::source_paths() const {
  std::map<std::string, std::string> paths;
  for (const Entrance& each : entrances_) paths[each.source.source_spec.node] = each.source.path;
  return paths;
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
           !closed_inputs_.is_moving(*layout_, host_counters_, longest_work_);
  });
}

std::vector<std::string> Runner::unfinished() const {
  std::vector<std::string> lines;
  if (!stopped_ || host_counters_.delivered.empty()) return lines;
  const RecordAccounting accounting = host_counters_.accounting(*layout_);
  for (const Entrance& entrance : entrances_) {
    if (!entrance.was_cut || !entrance.source.describe_cut) continue;
    const auto line = entrance.source.describe_cut(accounting.steps_of(entrance.role));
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
  // The end of the timeout is for the teams and threads to leave in.
  const Clock::time_point due = deadline_after(timeout - std::min<Duration>(timeout / 10, 10ms));
  for (auto seen = stop_due_.load(); due < seen && !stop_due_.compare_exchange_weak(seen, due);) {
  }
  const std::scoped_lock lock(stop_mutex_);
  if (stopped_) return;
  const auto join = [&](std::optional<BackgroundThread>& thread, const std::string& name) {
    if (!thread || thread->join_until(deadline_after(stop_grace))) return;
    run_state_->fail(std::make_exception_ptr(Error(still_busy(name))));
  };

  for (Entrance& entrance : entrances_) entrance.was_cut = !entrance.end->is_closed();
  run_state_->stopping = true;
  if (links_) links_->ask_to_stop();
  for (Entrance& entrance : entrances_) entrance.end->close();
  for (Entrance& entrance : entrances_) join(entrance.thread, entrance.source.source_spec.node);
  for (const Entrance& entrance : entrances_) {
    wait_until(deadline_after(stop_grace), [&] { return entrance.end->has_sent_all(); });
  }
  wait_until(
      due, [&] { return run_state_->failed || is_drained() || Clock::now() >= stop_due_.load(); });
  const Halt halt =
      TeamShutdown{*layout_,        host_counters_, executions_, *run_state_, *fault_attribution_,
                   watchdog_.get(), longest_work_}
          .halt_teams(stop_due_);
  if (halt != Halt::at_work) fault_attribution_->acquit();
  // A stage that finishes later may read buffers that have been filled again.
  if (halt == Halt::at_work) {
    for (const Exit& exit : exits_) exit.end->take_nothing_later();
  }
  for (const Entrance& entrance : entrances_) {
    if (entrance.buffers) entrance.buffers->unregister(halt);
  }
  run_state_->halted = true;
  for (Exit& exit : exits_) exit.delivery->urgent = true;
  for (Exit& exit : exits_) join(exit.thread, exit.sink.node);
  join(monitor_, "the log");
  if (links_) {
    // What comes back through one link may answer for another.
    for (u64 round = 0; round < host_counters_.sources.size(); ++round) tell_links_();
    if (const std::optional<std::string> error = links_->leave(run_state_->reason())) {
      run_state_->fail(std::make_exception_ptr(Error(*error)));
    }
  }
  if (halt == Halt::at_work) last_accounting_.emplace(host_counters_.accounting(*layout_));
  stopped_ = true;
}

Counters Runner::counters() const {
  const bool stopped = stopped_;
  Counters counters;
  (stopped && last_accounting_ ? *last_accounting_ : host_counters_.accounting(*layout_))
      .count(counters, stopped);
  for (const Entrance& entrance : entrances_) counters.incomplete += entrance.end->incomplete();
  for (const auto& execution : executions_) {
    if (execution) counters.leases = execution->leases();
  }
  for (const Exit& exit : exits_) {
    exit.end->count(counters);
    std::ranges::find(counters.nodes, exit.sink.node, &NodeCounters::name)->latency =
        exit.end->latencies().summary();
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
  for (const Exit& exit : exits_) all->add(exit.end->latencies());
  return all;
}

}  // namespace headrace::detail
