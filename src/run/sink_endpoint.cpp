// Takes results from a sink's rings, passes over markers, and counts latency and losses.
#include "run/sink_endpoint.hpp"

#include <algorithm>
#include <utility>

#include "base/deadline_wait.hpp"

namespace headrace::detail {

SinkEndpoint::SinkEndpoint(std::shared_ptr<SinkRing> ring, std::shared_ptr<RunState> run_state,
                           u32 spins, Duration deadline,
                           std::shared_ptr<ReportSamples> report_samples, std::vector<u8> park)
    : run_state_(std::move(run_state)),
      report_samples_(std::move(report_samples)),
      spins_(spins),
      deadline_(deadline),
      format_(ring->plan.format),
      is_on_side_branch_(ring->is_on_side_branch()),
      keeps_latest_(ring->plan.spec.mode.keeps_latest()),
      is_on_gpu_(ring->plan.spec.lies_apart()),
      park_(std::move(park)),
      ring_(std::move(ring)) {
  const Plan& plan = ring_->layout->plan;
  next_sequence_ = plan.first_node(plan.roles[ring_->plan.writer]).first_sequence;
  ring_->open(0);
}

Result<std::byte> SinkEndpoint::take(Duration timeout) noexcept {
  Result<std::byte> result = fetch(timeout);
  if (!result) return result.status == Status::empty ? result : park_in_place_of(result.status);
  if (count_taken(result, Clock::now())) result.flags |= RecordFlag::late;
  return result;
}

bool SinkEndpoint::keep_results(bool keeps) noexcept {
  keeps_results_ = keeps && is_on_gpu_ && ring_->reader->lend();
  if (keeps) return keeps_results_;
  ring_->reader->stop_lending();
  kept_rings_.clear();
  return true;
}

// No result may follow it, so the status stays.
Result<std::byte> SinkEndpoint::park_in_place_of(Status status) {
  if (park_.empty() || run_state_->owner_process.is_inherited() || std::exchange(has_parked_, true))
    return {.status = status};
  status_ = status;
  return {.status = Status::ok,
          .flags = RecordFlag::parked,
          .sequence = next_sequence_,
          .timestamp = Clock::now(),
          .values = std::as_bytes(std::span(park_))};
}

// What has been sent whole is still handed out after a stop or a failure.
Result<std::byte> SinkEndpoint::fetch(Duration timeout) noexcept {
  if (run_state_->owner_process.is_inherited()) return {.status = Status::failed};
  ring_->is_busy.set(0);
  for (DeadlineWait wait(timeout, spins_); status_ == Status::ok;) {
    const bool is_last_look = run_state_->halted || has_failed();
    try {
      if (const ReceivedRecord* record = next()) return hand_out(*record);
    } catch (...) {
      fail(std::current_exception());
      status_ = Status::failed;
    }
    if (status_ != Status::ok) break;
    if (is_last_look) return {.status = has_failed() ? Status::failed : Status::ended};
    if (!wait.pause()) return {.status = Status::empty};
  }
  return {.status = status_};
}

// The next record that is no marker, if it is there. A side branch that was given up on at a cut
// has no end marker.
const ReceivedRecord* SinkEndpoint::next() {
  while (status_ == Status::ok) {
    const bool is_retired = ring_->layout->is_retired;
    const ReceivedRecord* record = ring_->take();
    if (record == nullptr && (!is_retired || ring_->has_failed())) break;
    const u32 flags = record != nullptr ? record->flags : Marker::end;
    if ((flags & (Marker::end | Marker::failure)) == Marker::end) {
      leave_ring();
    } else if ((flags & Marker::failure) != 0 || ring_->is_past_limit()) [[unlikely]] {
      status_ = Status::failed;
    } else if ((record->flags & Marker::absent) == 0) {
      return record;
    } else {
      late_flags_ |= record->flags & RecordFlag::after_loss;
      // A stage that held nothing at the end sends a marker in place of its last result.
      if ((record->flags & (Marker::given_up | RecordFlag::partial)) == 0) filtered_.add(1);
      ring_->count_absent();
    }
  }
  return nullptr;
}

void SinkEndpoint::leave_ring() {
  const std::shared_ptr<SinkRing> left = ring_;  // freed after the lock is released
  const std::scoped_lock lock(mutex_);
  is_over_ = later_rings_.empty();
  if (is_over_) {
    status_ = Status::ended;
    return;
  }
  earlier_records_ += left->taken();
  earlier_results_ += left->results();
  ring_ = std::move(later_rings_.front());
  later_rings_.pop_front();
  ring_->open(earlier_results_);
  if (keeps_results_ && ring_->reader->lend()) kept_rings_.push_back(left);
}

bool SinkEndpoint::append(std::shared_ptr<SinkRing> ring) {
  const std::scoped_lock lock(mutex_);
  if (!is_over_) later_rings_.push_back(std::move(ring));
  return !is_over_;
}

void SinkEndpoint::withdraw(const SinkRing& ring) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(later_rings_, [&](const auto& later) { return later.get() == &ring; });
}

u64 SinkEndpoint::drop_idle_rings() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(later_rings_, [&](const std::shared_ptr<SinkRing>& ring) {
    if (!ring->layout->is_retired || (ring->unread() != 0 && !ring->plan.is_lossy())) return false;
    dropped_ += std::min<u64>(ring->unread(), ring->plan.spec.mode.keeps_latest() ? 1 : never);
    return true;
  });
  return later_rings_.size();
}

bool SinkEndpoint::has(u32 count) const noexcept {
  const std::scoped_lock lock(mutex_);
  if (run_state_->halted || has_failed() || ring_->has(count)) return true;
  const SinkRing* last = ring_.get();
  for (const std::shared_ptr<SinkRing>& later : later_rings_) {
    if (!last->has_ended()) return false;
    count -= u32(std::min<u64>(count, last->unread()));
    last = later.get();
    if (last->has(count)) return true;
  }
  return last->has_ended();
}

// The sink itself is broken, so no later plan can reach it either.
void SinkEndpoint::fail(std::exception_ptr error) noexcept {
  const std::scoped_lock lock(mutex_);
  ring_->fail(error);
  for (const std::shared_ptr<SinkRing>& later : later_rings_) later->fail(error);
  is_over_ = true;
}

bool SinkEndpoint::is_over() const {
  const std::scoped_lock lock(mutex_);
  return is_over_ || ring_->has_failed();
}

Result<std::byte> SinkEndpoint::hand_out(const ReceivedRecord& record) {
  const Header& header = record.header;
  ring_->is_busy.set(1);
  next_sequence_ = header.sequence + 1;
  if (report_samples_ && report_samples_->wants_next()) [[unlikely]] {
    report_samples_->keep(header.sequence, {}, record.values.data(), record.values.size());
  }
  return {.status = Status::ok,
          .flags = record.flags | std::exchange(late_flags_, 0),
          .sequence = header.sequence,
          .timestamp = Clock::time_point(Duration(header.timestamp_ns)),
          .tag = header.tag,
          .version = header.version,
          .omitted = record.omitted,
          .values = std::as_bytes(record.values)};
}

bool SinkEndpoint::count_taken(const Result<std::byte>& result, Clock::time_point time) noexcept {
  const Duration latency = time - result.timestamp;
  const bool late = latency > deadline_;
  latencies_.add(latency);
  if (late) late_.add(1);
  value_bytes_.add(result.values.size());
  omitted_.add(result.omitted);
  if ((result.flags & RecordFlag::has_nan) != 0) with_nan_.add(1);
  if ((result.flags & RecordFlag::saturated) != 0) saturated_.add(1);
  if ((result.flags & RecordFlag::partial) != 0) partial_.add(1);
  return late;
}

void SinkEndpoint::count(NodeCounters& node) const {
  node.latency = latencies_.summary();
  const std::scoped_lock lock(mutex_);
  node.records = earlier_records_ + ring_->taken();
  node.lost += dropped_;
}

void SinkEndpoint::count(Counters& counters) const {
  counters.filtered += filtered_.get();
  counters.late += late_.get();
  counters.values += value_bytes_.get() / format_.element.bytes;
  counters.omitted += omitted_.get();
  counters.with_nan += with_nan_.get();
  counters.saturated += saturated_.get();
  counters.partial += partial_.get();
}

}  // namespace headrace::detail
