// Starts, watches and stops one run.
#pragma once

#include <headrace/counters.hpp>
#include <memory>
#include <mutex>
#include <optional>

#include "backend/backend_selection.hpp"
#include "base/background_thread.hpp"
#include "base/copy_pool.hpp"
#include "run/buffer_endpoint.hpp"
#include "run/closed_inputs.hpp"
#include "run/host_counters.hpp"
#include "run/host_nodes.hpp"
#include "run/node_interface.hpp"
#include "run/running_plan.hpp"
#include "run/sink_endpoint.hpp"
#include "run/source_endpoint.hpp"

namespace headrace::detail {

class Runner {
 public:
  // The options' log is one that `thread_safe_log` has made.
  Runner(AssembledPipeline assembled, const RunOptions& options);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // See `HostNodes`.
  std::shared_ptr<WriterCore> writer(std::string_view node, const Element& element) const {
    return host_nodes_.writer(node, element);
  }
  std::shared_ptr<ReaderCore> reader(std::string_view node, const Element& element) const {
    return host_nodes_.reader(node, element);
  }
  std::shared_ptr<BuffersCore> buffers(std::string_view node) const {
    return host_nodes_.buffers(node);
  }
  StreamType type_of(std::string_view node) const { return host_nodes_.type_of(node); }

  u64 set(const std::map<std::string, Settings>& settings_by_node, Duration timeout) const;
  bool wait(Duration timeout) const;
  bool drain(Duration timeout);
  void throw_if_failed() const { run_state_->rethrow(); }
  std::vector<std::string> unfinished() const;
  void stop(Duration timeout);
  // Like `stop`, but keeps the run's error instead of throwing it.
  void shut_down(Duration timeout) noexcept;
  Counters counters() const;
  // Of all sinks.
  std::unique_ptr<LatencyHistogram> latencies() const;

  // Empty unless the options ask for a report, and the node is a source or a sink.
  ReportSamples::Kept report_samples(u32 node) const;

  // By node. Empty for one that reads no file.
  std::map<std::string, std::string> source_paths() const { return host_nodes_.source_paths(); }
  const Plan& plan() const { return current_->plan(); }
  const Executors& executors() const { return executors_; }
  Backend backend() const { return executors_.main().kind(); }
  const std::string& description() const { return description_; }

 private:
  void add_end(u32 role, AssembledPipeline& assembled, const RunOptions& options);
  void start_links(CorePool& cores);
  void start_sources(const NodeContext& node_context, CorePool& cores);
  bool is_drained() const;

  Executors executors_;
  std::string description_;
  std::shared_ptr<RunState> run_state_ = std::make_shared<RunState>();
  std::unique_ptr<RunningPlan> current_;
  std::optional<ReservedCores> reserved_cores_;  // until the stop
  HostNodes host_nodes_;
  ClosedInputs closed_inputs_;
  std::shared_ptr<Links> links_;
  LinkEndpoints link_ends_;  // until they start
  std::function<void()> report_answered_ = [] {};
  std::map<u32, std::shared_ptr<ReportSamples>> report_samples_;  // by node
  Duration work_timeout_;  // how long a stop waits for a stage to finish its record
  std::atomic<Clock::time_point> stop_due_ = Clock::time_point::max();  // of the earliest stop
  std::mutex stop_mutex_;
  std::optional<RecordAccounting> last_accounting_;  // at the stop, if a stage was still at work
  std::atomic<bool> stopped_ = false;
};

}  // namespace headrace::detail
