// Starts, watches and stops one run.
#pragma once

#include <headrace/counters.hpp>
#include <memory>
#include <mutex>
#include <optional>

#include "backend/backend.hpp"
#include "base/background_thread.hpp"
#include "run/buffer_end.hpp"
#include "run/closed_inputs.hpp"
#include "run/host_counters.hpp"
#include "run/node_interface.hpp"
#include "run/sink_end.hpp"
#include "run/source_end.hpp"
#include "run/time_profile.hpp"
#include "run/watchdog.hpp"

namespace headrace::detail {

// The options' log, or standard error. Several threads may call it.
Log line_by_line(Log log);

class Runner {
 public:
  // The options' log is one that `line_by_line` has made.
  Runner(Assembly assembly, const RunOptions& options);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // Throw `InputError` unless `node` is the user's end and has these elements, if any are given.
  std::shared_ptr<WriterCore> writer(std::string_view node, const Element& element) const;
  std::shared_ptr<ReaderCore> reader(std::string_view node, const Element& element) const;
  std::shared_ptr<BuffersCore> buffers(std::string_view node) const;
  StreamType type_of(std::string_view node) const;

  u64 set(const std::map<std::string, Settings>& settings_by_node, Duration timeout) const;
  bool wait(Duration timeout) const;
  bool drain(Duration timeout);
  void throw_if_failed() const { run_state_->rethrow(); }
  std::vector<std::string> unfinished() const;
  void stop(Duration timeout);
  // The same, but it keeps the run's error.
  void shut_down(Duration timeout) noexcept;
  Counters counters() const;
  // Of all sinks.
  std::unique_ptr<LatencyHistogram> latencies() const;

  // Empty unless the options ask for a report, and the node is a source or a sink.
  std::vector<std::shared_ptr<const ReportSample>> report_samples(u32 node) const;

  // By node. Empty for one that reads no file.
  std::map<std::string, std::string> source_paths() const;
  const Plan& plan() const { return layout_->plan; }
  const Executors& executors() const { return executors_; }
  Backend backend() const { return executors_.main().kind(); }
  const std::string& description() const { return description_; }

 private:
  struct Entrance {
    u32 role;
    Source source;
    std::shared_ptr<SourceEnd> end;
    std::shared_ptr<BufferEnd> buffers;
    std::optional<BackgroundThread> thread;
    bool was_cut = false;  // by the stop
  };

  struct Exit {
    u32 role;
    Sink sink;
    std::shared_ptr<SinkEnd> end;
    std::shared_ptr<Delivery> delivery;
    std::optional<BackgroundThread> thread;
  };

  void add_end(u32 role, Assembly& assembly, const RunOptions& options);
  void start_links(Cores& cores);
  void start_monitor(const RunOptions& options);
  void start_nodes(Cores& cores, const Log& log);
  const Entrance& users_entrance(std::string_view node, bool has_buffers) const;
  const Format& format_of(const Exit& exit) const;
  bool is_drained() const;

  Executors executors_;
  std::string description_;
  std::shared_ptr<RunState> run_state_ = std::make_shared<RunState>();
  std::shared_ptr<PlanLayout> layout_;
  std::shared_ptr<ParameterVersions> versions_;
  std::vector<Entrance> entrances_;  // these two leave out the links
  std::vector<Exit> exits_;
  HostCounters host_counters_;
  ClosedInputs closed_inputs_;
  std::shared_ptr<Links> links_;
  LinkEnds link_ends_;  // until they start
  std::function<void()> tell_links_ = [] {};
  std::map<u32, std::shared_ptr<ReportSamples>> report_samples_;  // by node
  Executions executions_;
  Duration longest_work_;  // that a stop waits for
  std::shared_ptr<FaultAttribution> fault_attribution_;
  std::shared_ptr<Watchdog> watchdog_;
  std::shared_ptr<TimeProfile> time_profile_;
  std::optional<BackgroundThread> monitor_;
  std::atomic<Clock::time_point> stop_due_ = Clock::time_point::max();  // the earliest stop's
  std::mutex stop_mutex_;
  std::optional<RecordAccounting> last_accounting_;  // at the stop, if a stage was still at work
  std::atomic<bool> stopped_ = false;
};

}  // namespace headrace::detail
