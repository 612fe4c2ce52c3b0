// The host's end of a sink: waits for results, hands them out and counts them. It outlasts a plan,
// and goes on to the next one's ring when it has read this one's to the end.
#pragma once

#include <deque>
#include <headrace/reader.hpp>
#include <memory>
#include <mutex>

#include "run/latency_histogram.hpp"
#include "run/report_samples.hpp"
#include "run/run_state.hpp"
#include "run/sink_ring.hpp"

namespace headrace::detail {

class alignas(line_bytes) SinkEndpoint final : public ReaderCore {
 public:
  SinkEndpoint(std::shared_ptr<SinkRing> ring, std::shared_ptr<RunState> run_state, u32 spins,
               Duration deadline, std::shared_ptr<ReportSamples> report_samples,
               std::vector<u8> park);

  // Gives `park` once, in place of the first news of the stream's end.
  Result<std::byte> take(Duration timeout) noexcept override;
  bool keep_results(bool keeps) noexcept override;

  // `take` in two steps and without `park`, for a sink whose results wait for another process. Each
  // result of `fetch` is later counted as taken, or under `latest` as passed over. `count_taken`
  // returns whether the result has missed the deadline.
  Result<std::byte> fetch(Duration timeout) noexcept;
  bool count_taken(const Result<std::byte>& result, Clock::time_point time) noexcept;
  void count_passed_over() noexcept { ring_->count_passed_over(); }
  // The number after the last result's.
  u64 next_sequence() const { return next_sequence_; }

  // For a link, in place of `take`: the next record or marker, if it is there. Throws `Error`.
  const ReceivedRecord* take_with_markers() { return ring_->take(); }
  RecordReader& reader() { return *ring_->reader; }

  // For the thread that rewires. `append` is false once the reader has met the stream's end, and
  // `withdraw` undoes it, for a ring whose plan never ran.
  bool append(std::shared_ptr<SinkRing> ring);
  void withdraw(const SinkRing& ring);
  // Lets go of the rings that the reader has not reached, if they are over and hold nothing that it
  // must get. Returns how many are left.
  u64 drop_idle_rings();

  // Any thread may call these. The format and the policy are those of the first plan.
  bool has(u32 count) const noexcept override;
  void fail(std::exception_ptr error) noexcept override;
  bool is_over() const;
  bool is_on_side_branch() const { return is_on_side_branch_; }
  const Format& format() const { return format_; }
  bool keeps_latest() const { return keeps_latest_; }
  std::span<const u8> park() const { return park_; }
  bool is_on_gpu() const { return is_on_gpu_; }
  Duration deadline() const { return deadline_; }
  // Adds this sink's counts of the results taken.
  void count(Counters& counters) const;
  void count(NodeCounters& node) const;
  const LatencyHistogram& latencies() const { return latencies_; }

 private:
  // A silent source leaves nothing to wait for, so `park` need not.
  bool has_failed() const {
    return run_state_->failed || ring_->has_failed() || (run_state_->idled && !park_.empty());
  }
  Result<std::byte> park_in_place_of(Status status);
  const ReceivedRecord* next();
  void leave_ring();
  Result<std::byte> hand_out(const ReceivedRecord& record);

  std::shared_ptr<RunState> run_state_;
  std::shared_ptr<ReportSamples> report_samples_;  // null unless there is to be a report
  u32 spins_;
  Duration deadline_;
  const Format format_;
  const bool is_on_side_branch_;
  const bool keeps_latest_;
  const bool is_on_gpu_;
  const std::vector<u8> park_;

  // The reader's own. Others read `ring_` under the mutex.
  std::shared_ptr<SinkRing> ring_;
  Status status_ = Status::ok;
  bool has_parked_ = false;
  bool keeps_results_ = false;
  std::vector<std::shared_ptr<SinkRing>> kept_rings_;  // that it has left meanwhile
  u32 late_flags_ = 0;                                 // of absent records
  u64 next_sequence_;
  u64 earlier_results_ = 0;
  Count filtered_;
  Count late_;
  Count value_bytes_;
  Count omitted_;
  Count with_nan_;
  Count saturated_;
  Count partial_;
  LatencyHistogram latencies_;

  mutable std::mutex mutex_;  // for the rest, and to change `ring_`
  std::deque<std::shared_ptr<SinkRing>> later_rings_;
  bool is_over_ = false;
  u64 earlier_records_ = 0;
  u64 dropped_ = 0;  // with their rings
};

}  // namespace headrace::detail
