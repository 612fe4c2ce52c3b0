// Takes results from a sink's ring, passes over markers, and counts latency and losses.
#include "run/sink_endpoint.hpp"

#include <algorithm>
#include <utility>

#include "base/deadline_wait.hpp"

namespace headrace::detail {

SinkEndpoint::SinkEndpoint(std::shared_ptr<PlanLayout> layout, u32 role,
                           std::shared_ptr<RunState> run_state, std::shared_ptr<Branches> branches,
                           u32 spins, Duration deadline,
                           std::shared_ptr<ReportSamples> report_samples, std::vector<u8> park)
    : layout_(std::move(layout)),
      run_state_(std::move(run_state)),
      branches_(std::move(branches)),
      branch_(layout_->plan.branch_of(layout_->plan.roles[role])),
      spins_(spins),
      deadline_(deadline),
      report_samples_(std::move(report_samples)),
      ring_(layout_->plan.rings[layout_->plan.roles[role].in_rings[0].ring]),
      team_counters_(*layout_->addresses.role_layouts[role].team_counters),
      next_sequence_(layout_->plan.first_node(layout_->plan.roles[role]).first_sequence),
      park_(std::move(park)) {
  const RingView& view = layout_->addresses.ends[role][0];
  reader_ = ring_.spec.mode.is_queue()
                ? make_queue_reader(ring_.spec, view, layout_->plan.start, ring_.format.bytes())
                : make_slot_reader(view, layout_->plan.start);
}

Result<std::byte> SinkEndpoint::take(Duration timeout) noexcept {
  Result<std::byte> result = fetch(timeout);
  if (!result) return result.status == Status::empty ? result : park_in_place_of(result.status);
  if (count_taken(result, Clock::now())) result.flags |= RecordFlag::late;
  return result;
}

// No result may follow it, so the status stays.
Result<std::byte> SinkEndpoint::park_in_place_of(Status status) {
  if (park_.empty() || results_before_park_ != never || run_state_->owner_process.is_inherited())
    return {.status = status};
  status_ = status;
  results_before_park_ = collected_ - absent_;
  return {.status = Status::ok,
          .flags = RecordFlag::parked,
          .sequence = next_sequence_,
          .timestamp = Clock::now(),
          .values = std::as_bytes(std::span(park_))};
}

// What has been sent whole is still handed out after a stop or a failure.
Result<std::byte> SinkEndpoint::fetch(Duration timeout) noexcept {
  if (run_state_->owner_process.is_inherited()) return {.status = Status::failed};
  busy_.set(0);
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

// The last result taken may still hold its slot.
bool SinkEndpoint::has(u32 count) const noexcept {
  if (run_state_->halted || has_failed() || layout_->ended(ring_.writer)) return true;
  const RingSpec& spec = ring_.spec;
  if (!spec.mode.is_queue()) {
    const u32 room = spec.mode.keeps_latest() ? 1 : spec.depth - (spec.mode.has_body() ? 1 : 0);
    count = std::min(count, room);
  }
  const u64 consumed = load_acquire<Scope::system>(&team_counters_.consumed[0]);
  const u64 produced = layout_->produced(ring_.writer);
  // While a queue is full, no further result can come until a `take`.
  return produced >= consumed + count || reader_->has_full_queue();
}

const ReceivedRecord* SinkEndpoint::take_with_markers() {
  const ReceivedRecord* record = reader_->poll();
  if (record == nullptr || (record->flags & Marker::end) != 0) return record;
  const u64 skipped = reader_->skipped();
  store_release(&team_counters_.skipped[0], skipped + passed_over_);
  store_release(&team_counters_.consumed[0], layout_->plan.start + skipped + ++collected_);
  return record;
}

// The next record that is no marker, if it is there.
const ReceivedRecord* SinkEndpoint::next() {
  while (const ReceivedRecord* record = take_with_markers()) {
    if ((record->flags & Marker::end) != 0) {
      status_ = (record->flags & Marker::failure) != 0 ? Status::failed : Status::ended;
      break;
    }
    if (team_counters_.consumed[0] > limit_.load(std::memory_order_relaxed)) [[unlikely]] {
      status_ = Status::failed;
      break;
    }
    if ((record->flags & Marker::absent) == 0) return record;
    late_flags_ |= record->flags & RecordFlag::after_loss;
    // A stage that held nothing at the end sends a marker in place of its last result.
    if ((record->flags & (Marker::given_up | RecordFlag::partial)) == 0) filtered_.add(1);
    store_release(&team_counters_.dropped, ++absent_);
  }
  return nullptr;
}

Result<std::byte> SinkEndpoint::hand_out(const ReceivedRecord& record) {
  const Header& header = record.header;
  busy_.set(1);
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

void SinkEndpoint::count_passed_over() noexcept {
  store_release(&team_counters_.skipped[0], reader_->skipped() + ++passed_over_);
}

void SinkEndpoint::count(Counters& counters) const {
  counters.filtered += filtered_.get();
  counters.late += late_.get();
  counters.values += value_bytes_.get() / ring_.spec.element_bytes;
  counters.omitted += omitted_.get();
  counters.with_nan += with_nan_.get();
  counters.saturated += saturated_.get();
  counters.partial += partial_.get();
}

}  // namespace headrace::detail
