// The host's end of a sink's ring: waits for results, hands them out and counts them.
#pragma once

#include <headrace/reader.hpp>
#include <memory>

#include "backend/plan_layout.hpp"
#include "ring/record_reader.hpp"
#include "run/branches.hpp"
#include "run/latency_histogram.hpp"
#include "run/report_samples.hpp"
#include "run/run_state.hpp"

namespace headrace::detail {

// In its team counters, `dropped` counts the absent records that it has passed over.
class alignas(line_bytes) SinkEndpoint final : public ReaderCore {
 public:
  SinkEndpoint(std::shared_ptr<PlanLayout> layout, u32 role, std::shared_ptr<RunState> run_state,
               std::shared_ptr<Branches> branches, u32 spins, Duration deadline,
               std::shared_ptr<ReportSamples> report_samples, std::vector<u8> park);

  // Gives `park` once, in place of the first news of the stream's end.
  Result<std::byte> take(Duration timeout) noexcept override;
  bool has(u32 count) const noexcept override;
  void fail(std::exception_ptr error) noexcept override { branches_->fail(branch_, error); }
  bool is_on_side_branch() const { return branch_ != 0; }

  // `take` in two steps and without `park`, for a sink whose results wait for another process. Each
  // result of `fetch` is later counted as taken, or under `latest` as passed over. `count_taken`
  // returns whether the result has missed the deadline.
  Result<std::byte> fetch(Duration timeout) noexcept;
  bool count_taken(const Result<std::byte>& result, Clock::time_point time) noexcept;
  void count_passed_over() noexcept;
  const Format& format() const { return ring_.format; }
  std::span<const u8> park() const { return park_; }
  // The number after the last result's.
  u64 next_sequence() const { return next_sequence_; }
  Duration deadline() const { return deadline_; }
  bool keeps_latest() const { return ring_.spec.mode.keeps_latest(); }

  // For a link, in place of `take`: the next record or marker, if it is there. Throws `Error`.
  const ReceivedRecord* take_with_markers();
  RecordReader& reader() { return *reader_; }

  // Any thread may call these. The reader is busy from a result until it comes back for more.
  bool is_busy() const { return busy_.get() != 0; }
  // Results that are not finished by now are never handed out.
  void take_nothing_later() { limit_ = layout_->produced(ring_.writer); }
  // How many results came before `park`. It is `never` until that is handed out.
  u64 results_before_park() const { return results_before_park_; }
  // Whether one of the ring's queues is full.
  bool has_full_queue() const { return reader_->has_full_queue(); }
  // Adds this sink's counts of the results taken.
  void count(Counters& counters) const;
  const LatencyHistogram& latencies() const { return latencies_; }

 private:
  // A silent source leaves nothing to wait for, so `park` need not.
  bool has_failed() const {
    return run_state_->failed || branches_->has_failed(branch_) ||
           (run_state_->idled && !park_.empty());
  }
  Result<std::byte> park_in_place_of(Status status);
  const ReceivedRecord* next();
  Result<std::byte> hand_out(const ReceivedRecord& record);

  std::shared_ptr<PlanLayout> layout_;
  std::shared_ptr<RunState> run_state_;
  std::shared_ptr<Branches> branches_;
  u32 branch_;
  u32 spins_;
  Duration deadline_;
  std::shared_ptr<ReportSamples> report_samples_;  // null unless there is to be a report
  const RingPlan& ring_;
  TeamCounters& team_counters_;
  std::unique_ptr<RecordReader> reader_;
  std::atomic<u64> limit_ = never;  // the position after the last result to hand out
  Status status_ = Status::ok;
  u64 next_sequence_;
  u64 collected_ = 0;
  u64 absent_ = 0;
  u64 passed_over_ = 0;  // after they were collected
  u32 late_flags_ = 0;   // of absent records
  Count busy_;
  Count filtered_;
  Count late_;
  Count value_bytes_;
  Count omitted_;
  Count with_nan_;
  Count saturated_;
  Count partial_;
  LatencyHistogram latencies_;
  std::vector<u8> park_;
  std::atomic<u64> results_before_park_ = never;
};

}  // namespace headrace::detail
