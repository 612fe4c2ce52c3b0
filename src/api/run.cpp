// `Run`: starts a `Runner`, with its links and control server, and forwards each call to it.
#include <headrace/run.hpp>

#include "api/assemble.hpp"
#include "api/file_lines.hpp"
#include "backend/compilations.hpp"
#include "base/cores.hpp"
#include "control/array_settings.hpp"
#include "control/server.hpp"
#include "graph/processes.hpp"
#include "run/runner.hpp"
#include "tools/plan_report.hpp"
#include "tools/report/page.hpp"
#include "transport/ucx/open_links.hpp"

namespace headrace {

using namespace detail;

namespace {

// Starts this process's part of a run of several. If it cannot, it tells the others why.
std::shared_ptr<Runner> start_part(const Partition& part, const RunOptions& options,
                                   const Startup& startup) {
  const std::shared_ptr<Links> links = open_links(part, options);
  try {
    return std::make_shared<Runner>(assemble(part, links, startup, options), options);
  } catch (const std::exception& error) {
    links->leave(error.what());
    throw;
  }
}

// Calls `use` with what assembles the graph beside the runner's plan.
template <class Use>
auto with_successor(const Runner& runner, const Graph& graph, const Startup& startup, Use use) {
  if (!graph.processes.empty())
    throw InputError(
        "a run cannot be rewired into several processes; start it anew in all of them");
  return with_file_line(graph, [&] {
    check_processes(graph);
    return use([&](const Predecessor& predecessor) {
      return assemble(graph, startup, runner.options(), &predecessor);
    });
  });
}

// A new source waits for its format no longer than the timeout.
u64 rewire_to(Runner& runner, const Graph& graph, Duration timeout) {
  const Startup startup{runner.options().log, std::min(timeout, runner.options().idle_timeout)};
  return with_successor(runner, graph, startup, [&](const Runner::Assemble& assemble) {
    return runner.rewire(assemble, timeout);
  });
}

Rewiring preview_of(const Runner& runner, const Graph& graph) {
  return with_successor(runner, graph, {}, [&](const Runner::Assemble& assemble) {
    return runner.preview_rewire(assemble);
  });
}

std::vector<std::string> last_lines(const Runner& runner) try {
  runner.throw_if_failed();
  return runner.unfinished();
} catch (const std::exception& error) {
  return {error.what()};
} catch (...) {
  return {"the run has failed, with an exception of the program's own"};
}

}  // namespace

struct Run::Core {
  Core() = default;
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // A program that never calls `stop` can learn of an error only through the log.
  ~Core() {
    if (!runner || is_stopped) return;
    runner->drain(forever);
    if (control_server) control_server->release_name();
    runner->shut_down(default_stop_timeout);
    const std::vector<std::string> lines = last_lines(*runner);
    if (lines.empty()) return;
    // The log may be what is stuck, or throw.
    BackgroundThread("headrace-log", [log = log, lines] {
      try {
        for (const std::string& line : lines) log(line);
      } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody else to tell.
      }
    }).join_until(deadline_after(stop_grace));
  }

  Runner& own_runner() const {
    if (!owner_process.is_inherited()) return *runner;
    throw Error("a run does not survive a fork; start it in the process that uses it");
  }

  const OwnerProcess owner_process;
  std::shared_ptr<Runner> runner;
  std::unique_ptr<ControlServer> control_server;  // of a named run
  Log log;
  std::atomic<bool> is_stopped = false;  // by the program
};

Run::Run(const Pipeline& pipeline, const RunOptions& options)
    : Run(pipeline, options, std::atomic<bool>(false)) {}

Run::Run(const Pipeline& pipeline, const RunOptions& options, const std::atomic<bool>& stopping)
    : core_(make_for_this_process<Core>()) {
  const Graph& graph = GraphAccess::of(pipeline);
  RunOptions own = options;
  own.log = core_->log = thread_safe_log(options.log);
  const Startup startup{own.log, options.idle_timeout, &stopping};
  core_->runner = with_file_line(graph, [&] {
    check_processes(graph);
    const std::optional<u32> self = own_process(graph, options);
    // A name that is taken refuses the run before it has opened any file.
    if (!options.name.empty()) {
      core_->control_server = std::make_unique<ControlServer>(
          options.name + (self ? "-" + graph.processes[*self].name : ""));
    }
    if (self) return start_part(partition(graph, *self), own, startup);
    return std::make_shared<Runner>(assemble(graph, startup, own), own);
  });
  if (core_->control_server) core_->control_server->start(core_->runner, {rewire_to, preview_of});
}

u64 Run::set(const std::string& node, const Settings& settings, Duration timeout) const {
  return set({{node, settings}}, timeout);
}

u64 Run::set(const std::map<std::string, Settings>& settings_by_node, Duration timeout) const {
  check_streams_apart(settings_by_node, core_->own_runner());
  return core_->own_runner().set(settings_by_node, timeout);
}

u64 Run::rewire(const Pipeline& pipeline, Duration timeout) const {
  return rewire_to(core_->own_runner(), GraphAccess::of(pipeline), timeout);
}

Rewiring Run::preview_rewire(const Pipeline& pipeline) const {
  return preview_of(core_->own_runner(), GraphAccess::of(pipeline));
}

void Run::stop(Duration timeout) {
  Runner& runner = core_->own_runner();
  core_->is_stopped = true;
  if (core_->control_server) core_->control_server->release_name();
  runner.stop(timeout);
}

std::string Run::report() const {
  const Runner& runner = core_->own_runner();
  const std::shared_ptr<const RunningPlan> plan = runner.current();
  return report_page(runner, *plan,
                     report_plan(plan->plan(), runner.executors(), PlanFormat::text));
}

Buffers Run::buffers(std::string_view node) const {
  return Buffers(core_->own_runner().current()->host_nodes.buffers(node));
}
StreamType Run::type_of(std::string_view node) const {
  return core_->own_runner().current()->host_nodes.type_of(node);
}
bool Run::wait(Duration timeout) const { return core_->own_runner().wait(timeout); }
bool Run::drain(Duration timeout) const { return core_->own_runner().drain(timeout); }
void Run::throw_if_failed() const { core_->own_runner().throw_if_failed(); }
std::vector<std::string> Run::unfinished() const { return core_->own_runner().unfinished(); }
Counters Run::counters() const { return core_->own_runner().counters(); }

std::optional<u64> Run::expected_records() const {
  const std::shared_ptr<const RunningPlan> plan = core_->own_runner().current();
  u64 records = 0;
  for (const auto& [role, input] : plan->host_nodes.sources) {
    if (!input->source.source_spec.records) return std::nullopt;
    records += *input->source.source_spec.records;
  }
  return records != 0 ? std::optional(records) : std::nullopt;
}

Backend Run::backend() const { return core_->own_runner().backend(); }
std::string Run::description() const { return core_->own_runner().current()->description; }

std::shared_ptr<WriterCore> Run::writer_core(std::string_view node, const Element& element) const {
  return core_->own_runner().current()->host_nodes.writer(node, element);
}

std::shared_ptr<ReaderCore> Run::reader_core(std::string_view node, const Element& element) const {
  return core_->own_runner().current()->host_nodes.reader(node, element);
}

bool is_compiling() { return Compilation::under_way != 0; }

void pin_thread(u32 core) { pin_or_refuse(core); }

}  // namespace headrace
