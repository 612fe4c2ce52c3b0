#include "run/sink_end.hpp"

#include <algorithm>
#include <utility>

#include "base/deadline_wait.hpp"

namespace headrace::detail {

SinkEnd::SinkEnd(std::shared_ptr<Rig> rig, u32 role, std::shared_ptr<Fate> fate, u32 spins,
                 Duration deadline, std::shared_ptr<Specimens> specimens)
    : rig_(std::move(rig)),
      fate_(std::move(fate)),
      spins_(spins),
      deadline_(deadline),
      specimens_(std::move(specimens)),
      ring_(rig_->plan.rings[rig_->plan.roles[role].inlets[0].ring]),
      tally_(*rig_->floor.wirings[role].tallies) {
  const RingView& view = rig_->floor.ends[role][0];
  collector_ = ring_.spec.is(EndKind::queue)
                   ? collect_queues(ring_.spec, view, rig_->plan.start, ring_.format.bytes())
                   : collect_slots(view, rig_->plan.start);
}

Result<std::byte> SinkEnd::take(Duration timeout) noexcept {
  Result<std::byte> result = fetch(timeout);
  if (result && count_taken(result, Clock::now())) result.flags |= RecordFlag::late;
  return result;
}

// What has been sent whole is still handed out after a stop or a failure.
Result<std::byte> SinkEnd::fetch(Duration timeout) noexcept {
  if (fate_->birth.is_inherited()) return {.status = Status::failed};
  busy_.set(0);
  for (Patience patience(timeout, spins_); standing_ == Status::ok;) {
    const bool is_last_look = fate_->halted || fate_->failed;
    try {
      if (const Collected* record = next()) return hand_out(*record);
    } catch (...) {
      fate_->fail(std::current_exception());
      standing_ = Status::failed;
    }
    if (standing_ != Status::ok) break;
    if (is_last_look) return {.status = fate_->failed ? Status::failed : Status::ended};
    if (!patience.pause()) return {.status = Status::empty};
  }
  return {.status = standing_};
}

// The last result taken may still hold its slot.
bool SinkEnd::has(u32 count) const noexcept {
  if (fate_->halted || fate_->failed || rig_->ended(ring_.writer)) return true;
  const RingSpec& spec = ring_.spec;
  if (!spec.is(EndKind::queue)) {
    const u32 room = spec.is(EndKind::latest) ? 1 : spec.depth - (spec.is(EndKind::bulk) ? 1 : 0);
    count = std::min(count, room);
  }
  const u64 consumed = load_acquire<Scope::system>(&tally_.consumed[0]);
  const u64 produced = rig_->produced(ring_.writer);
  // With no room for a second, only a `take` lets the next result come.
  return produced >= consumed + count || collector_->is_jammed();
}

const Collected* SinkEnd::take_marked() {
  const Collected* record = collector_->poll();
  if (record == nullptr || (record->flags & Marker::end) != 0) return record;
  const u64 skipped = collector_->skipped();
  store_release(&tally_.skipped[0], skipped + passed_over_);
  store_release(&tally_.consumed[0], rig_->plan.start + skipped + ++collected_);
  return record;
}

// The next record that is no marker, if it is there.
const Collected* SinkEnd::next() {
  while (const Collected* record = take_marked()) {
    if ((record->flags & Marker::end) != 0) {
      standing_ = (record->flags & Marker::failure) != 0 ? Status::failed : Status::ended;
      break;
    }
    if (tally_.consumed[0] > limit_.load(std::memory_order_relaxed)) [[unlikely]] {
      standing_ = Status::failed;
      break;
    }
    if ((record->flags & Marker::absent) == 0) return record;
    late_flags_ |= record->flags & RecordFlag::after_loss;
    if ((record->flags & Marker::given_up) == 0) filtered_.add(1);
    store_release(&tally_.dropped, ++absent_);
  }
  return nullptr;
}

Result<std::byte> SinkEnd::hand_out(const Collected& record) {
  const Header& header = record.header;
  busy_.set(1);
  if (specimens_ && specimens_->wants_more()) [[unlikely]] {
    specimens_->keep(header.sequence, {}, record.values.data(), record.values.size());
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

bool SinkEnd::count_taken(const Result<std::byte>& result, Clock::time_point time) noexcept {
  const Duration latency = time - result.timestamp;
  const bool late = latency > deadline_;
  latencies_.add(latency);
  if (late) late_.add(1);
  value_bytes_.add(result.values.size());
  omitted_.add(result.omitted);
  if ((result.flags & RecordFlag::has_nan) != 0) with_nan_.add(1);
  return late;
}

void SinkEnd::count_passed_over() noexcept {
  store_release(&tally_.skipped[0], collector_->skipped() + ++passed_over_);
}

void SinkEnd::count(Counters& counters) const {
  counters.filtered += filtered_.get();
  counters.late += late_.get();
  counters.values += value_bytes_.get() / ring_.spec.element_bytes;
  counters.omitted += omitted_.get();
  counters.with_nan += with_nan_.get();
}

}  // namespace headrace::detail
