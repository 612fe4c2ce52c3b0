// Writes a source's records into its ring: whole, in strips, or as addresses in the user's buffers.
#include "run/source_endpoint.hpp"

#include <algorithm>
#include <utility>

#include "base/deadline_wait.hpp"

namespace headrace::detail {

SourceEndpoint::SourceEndpoint(std::shared_ptr<SourceRing> ring,
                               std::shared_ptr<RunState> run_state, u32 spins,
                               std::shared_ptr<ReportSamples> report_samples)
    : run_state_(std::move(run_state)),
      report_samples_(std::move(report_samples)),
      spins_(spins),
      source_spec_(ring->layout->plan.first_node(ring->layout->plan.roles[ring->role]).source_spec),
      record_bytes_(ring->writer.record_bytes()),
      start_(ring->layout->plan.start),
      ring_(std::move(ring)),
      payload_{ring_->plan.spec.size, 0, 0, 0},
      depth_(ring_->plan.spec.depth) {
  sequence_.set(source_spec_.first_sequence);
  produced_.set(ring_->first_position = start_);
  ring_->open();
}

Status SourceEndpoint::stream_status() const {
  if (run_state_->failed || run_state_->faulted || run_state_->owner_process.is_inherited())
    return Status::failed;
  return closed_ ? Status::ended : Status::ok;
}

bool SourceEndpoint::has(u32 count) const noexcept {
  if (stream_status() != Status::ok) return true;
  const std::scoped_lock lock(mutex_);
  const u32 slots = ring_->plan.spec.depth;
  return ring_->plan.is_lossy() ||
         ring_->produced() + std::min(count, slots) <= ring_->released() + slots;
}

u64 SourceEndpoint::released() const {
  const std::scoped_lock lock(mutex_);
  for (; !lending_rings_.empty(); lending_rings_.pop_front()) {
    const SourceRing& oldest = *lending_rings_.front();
    if (const u64 count = oldest.released(); count < oldest.produced())
      return oldest.first_position + count;
  }
  return ring_->first_position + ring_->released();
}

void SourceEndpoint::lock() {
  for (Backoff backoff(spins_); !try_lock();) backoff.pause();
}

// A thread that closes the stream and finds the lock free ends the ring, so `closed_` is checked
// again under the lock.
Status SourceEndpoint::lock_if_open() {
  if (const Status status = stream_status(); status != Status::ok) return status;
  lock();
  if (is_cut_due()) [[unlikely]]
    make_cut();
  if (!closed_) return Status::ok;
  unlock();
  return Status::ended;
}

Status SourceEndpoint::lock_with_free_slot(Duration timeout) {
  for (DeadlineWait wait(timeout, spins_);;) {
    if (const Status status = lock_if_open(); status != Status::ok) return status;
    if (claimed_) return Status::ok;
    ring_->writer.prefetch_slot();
    dropping_ = !ring_->writer.has_room();
    if (!dropping_ || ring_->spare) return Status::ok;
    unlock();
    if (!wait.pause()) return Status::full;
  }
}

u8* SourceEndpoint::claimed_slot() const {
  if (earlier_slot_) return earlier_slot_.get();
  return dropping_ ? ring_->spare.get() : ring_->writer.slot();
}

Slot<std::byte> SourceEndpoint::claim(Duration timeout) noexcept {
  if (const Status status = lock_with_free_slot(timeout); status != Status::ok) return {status, {}};
  claimed_ = true;
  u8* slot = claimed_slot();
  unlock();
  return {Status::ok, {reinterpret_cast<std::byte*>(slot), record_bytes_}};
}

Status SourceEndpoint::publish(const Metadata& metadata) noexcept {
  if (const Status status = lock_if_open(); status != Status::ok) return status;
  const bool valid = claimed_ && prepare(metadata);
  if (valid && wants_report_sample()) keep_report_sample(claimed_slot(), metadata);
  if (valid && earlier_slot_) fill(earlier_slot_.get(), metadata);
  if (valid) send(metadata);
  unlock();
  return valid ? Status::ok : Status::invalid;
}

// A record in an earlier plan's slot is sent whole.
Status SourceEndpoint::publish_strip(std::size_t bytes) noexcept {
  if (const Status status = lock_if_open(); status != Status::ok) return status;
  const bool valid = claimed_ && bytes <= record_bytes_;
  if (valid && !dropping_ && !earlier_slot_) {
    refresh_version();
    ring_->writer.publish_strip(
        {{number(), 0, 0, ring_->version}, {ring_->plan.spec.size, 0, 0, 0}}, bytes);
  }
  in_strips_ |= valid && !earlier_slot_;
  unlock();
  return valid ? Status::ok : Status::invalid;
}

Status SourceEndpoint::push(std::span<const std::byte> record, const Metadata& metadata,
                            Duration timeout) noexcept {
  if (record.size() != record_bytes_ || in_strips_) return Status::invalid;
  if (const Status status = lock_with_free_slot(timeout); status != Status::ok) return status;
  const bool valid = prepare(metadata);
  const auto* samples = reinterpret_cast<const u8*>(record.data());
  if (valid && wants_report_sample()) keep_report_sample(samples, metadata);
  if (valid && !dropping_) fill(samples, metadata);
  if (valid) send(metadata);
  unlock();
  return valid ? Status::ok : Status::invalid;
}

// A change of parameters in mid-buffer can leave a record with ranges that cannot be sent.
Status SourceEndpoint::lend(const Buffer& buffer, u64 stride) noexcept {
  if (const Status status = lock_if_open(); status != Status::ok) return status;
  const std::span all = buffer.each.empty() ? std::span(&buffer.metadata, 1) : buffer.each;
  Status status = ring_->writer.has_room_for(buffer.records) ? Status::ok : Status::full;
  if (status == Status::ok && !std::ranges::all_of(all, [&](auto& one) { return prepare(one); })) {
    status = Status::invalid;
  }
  const u8* first =
      reinterpret_cast<u8*>(buffer.memory.data()) + buffer.offset + buffer.record_header;
  for (u32 i = 0; status == Status::ok && i < buffer.records; ++i) {
    if (is_cut_due() && cut_->next && cut_->next->writer.has_room_for(buffer.records - i))
      make_cut();
    Metadata metadata = all[buffer.each.empty() ? 0 : i];
    if (buffer.each.empty() && metadata.timestamp) *metadata.timestamp += i * buffer.period;
    if (prepare(metadata)) {
      if (wants_report_sample()) keep_report_sample(first + i * stride, metadata);
      send(metadata, first + i * stride);
    } else {
      skip_lost(1);
    }
  }
  unlock();
  return status;
}

// A record keeps the version of its first strip.
void SourceEndpoint::refresh_version() {
  SourceRing& ring = *ring_;
  if (dropping_ || in_strips_ || ring.versions->is_current(ring.role, ring.version)) return;
  ring.version = ring.versions->version_for(ring.role, number(), ring.ranges_read);
}

// False if the record's ranges cannot be sent.
bool SourceEndpoint::prepare(const Metadata& metadata) {
  refresh_version();
  if (!ring_->takes_ranges) return metadata.ranges.empty();
  const std::span ranges = dropping_ ? metadata.ranges : ranges_for(*ring_->takes_ranges, metadata);
  const u32 samples = ring_->plan.spec.size;
  const u32 longest = source_spec_.max_range_length != 0 ? source_spec_.max_range_length : samples;
  return ranges.size() <= source_spec_.max_ranges && std::ranges::all_of(ranges, [&](Range range) {
           return range.first <= range.last && range.last < samples && range.size() <= longest;
         });
}

std::span<const Range> SourceEndpoint::ranges_for(u32 reader, const Metadata& metadata) const {
  if (reader == ring_->takes_ranges && !metadata.ranges.empty()) return metadata.ranges;
  return *ring_->ranges_read[reader].ranges;
}

// Copies only what will be read.
void SourceEndpoint::fill(const u8* record, const Metadata& metadata) const {
  const RecordWriter& writer = ring_->writer;
  const std::vector<RangesRead>& ranges_read = ring_->ranges_read;
  const u64 samples = ring_->plan.spec.size;
  u64 read = 0;
  for (u32 i = 0; i < ranges_read.size() && read < samples; ++i) {
    read += ranges_read[i].ranges == nullptr ? samples : ranges_read[i].lead;
    if (read >= samples) break;
    for (const Range range : ranges_for(i, metadata)) read += range.size();
  }
  if (read >= samples) return writer.fill(record, 0, samples);
  for (u32 i = 0; i < ranges_read.size(); ++i) {
    writer.fill(record, 0, ranges_read[i].lead);
    for (const Range range : ranges_for(i, metadata))
      writer.fill(record, range.first, range.size());
  }
}

void SourceEndpoint::keep_report_sample(const u8* record, const Metadata& metadata) const {
  std::span<const Range> ranges;
  for (u32 i = 0; i < ring_->ranges_read.size(); ++i) {
    if (ring_->ranges_read[i].ranges != nullptr) ranges = ranges_for(i, metadata);
  }
  report_samples_->keep(number(), ranges, record,
                        u64{payload_.count} * ring_->plan.spec.element_bytes);
}

void SourceEndpoint::send(const Metadata& metadata, const u8* address) {
  constexpr u32 users_flags = 0xffff00 | RecordFlag::incomplete | RecordFlag::has_nan |
                              RecordFlag::saturated | RecordFlag::partial;
  claimed_ = in_strips_ = false;
  const u64 sequence = number();
  sequence_.add(1);
  const u32 own_flags = payload_.flags | (metadata.flags & users_flags);
  if ((own_flags & RecordFlag::incomplete) != 0) incomplete_.add(1);
  if (dropping_) {
    flags_ |= RecordFlag::after_loss;
    dropped_.add(1);
    return store_release(&ring_->team_counters.dropped, ring_->team_counters.dropped + 1);
  }
  const Clock::time_point timestamp = metadata.timestamp ? *metadata.timestamp : Clock::now();
  const std::span ranges =
      ring_->takes_ranges ? ranges_for(*ring_->takes_ranges, metadata) : std::span<const Range>();
  const u32 flags = std::exchange(flags_, 0) | own_flags;
  put_in_ring({{sequence, timestamp.time_since_epoch().count(), metadata.tag, ring_->version},
               {payload_.count, payload_.omitted, flags, u32(ranges.size())}},
              ranges, address);
  earlier_slot_.reset();
}

void SourceEndpoint::put_in_ring(const Head& head, std::span<const Range> ranges,
                                 const u8* address) {
  ring_->writer.publish(head, ranges, address);
  store_release(&ring_->team_counters.produced, ring_->writer.position());
  produced_.add(1);
}

// A link still brings results while the run is failing, and nobody else closes its end.
void SourceEndpoint::forward(Head head, const u8* values) noexcept {
  SourceRing& ring = *ring_;
  head.header.version =
      ring.versions->version_for_forwarded(ring.role, head.header, ring.ranges_read);
  const RingSpec& spec = ring.plan.spec;
  if (!spec.mode.has_body()) {
    std::copy_n(values, u64{head.payload.count} * spec.element_bytes, ring.writer.slot());
  }
  put_in_ring(head, {}, spec.mode.is_indirect() ? values : nullptr);
}

// If strips of the lost record were sent, some lanes have begun on it. A marker tells the others of
// it too, which keeps all in step.
void SourceEndpoint::count_lost() noexcept {
  if (!in_strips_ || run_state_->owner_process.is_inherited()) return skip_lost(1);
  lock();
  if (dropping_ || stream_status() != Status::ok) {
    skip_lost(1);
  } else {
    put_in_ring({{number(), 0, 0, ring_->version}, {0, 0, Marker::absent | Marker::given_up, 1}},
                {}, nullptr);
    ring_->withdrawn.add(1);
    sequence_.add(1);
    flags_ |= RecordFlag::after_loss;
  }
  claimed_ = in_strips_ = false;
  unlock();
}

void SourceEndpoint::skip_lost(u64 count) noexcept {
  given_up_.add(count);
  sequence_.add(count);
  if (count != 0) flags_ |= RecordFlag::after_loss;
}

u64 SourceEndpoint::hold() noexcept {
  lock();
  return number() + (in_strips_ ? 1 : 0);
}

void SourceEndpoint::resume(Cut cut) noexcept {
  cut_ = std::move(cut);
  unlock();
  catch_up();
}

// The user may be filling a slot that was claimed, so that is copied when it is published.
void SourceEndpoint::make_cut() {
  const Cut cut = *std::exchange(cut_, std::nullopt);
  if (claimed_ && !earlier_slot_) earlier_slot_ = Memory(ring_, claimed_slot());
  if (!ring_->is_closed()) ring_->close(Marker::cut);
  if (!cut.next) {
    closed_ = true;
    return;
  }
  start_from(cut.first);
  cut.next->first_position = produced();
  cut.next->open();
  dropping_ = !cut.next->writer.has_room();
  depth_ = cut.next->plan.spec.depth;
  const std::scoped_lock lock(mutex_);
  if (ring_->plan.spec.mode.is_indirect()) lending_rings_.push_back(ring_);
  ring_ = cut.next;
}

void SourceEndpoint::close() noexcept {
  closed_ = true;
  if (!run_state_->owner_process.is_inherited()) catch_up();
}

bool SourceEndpoint::catch_up() noexcept {
  if (!try_lock()) return false;
  const bool is_ending = closed_;
  if (is_cut_due() || (cut_ && is_ending)) make_cut();
  if (is_ending && !ring_->is_closed()) ring_->close(end_reasons_);
  const bool has_cut = cut_.has_value();
  unlock();
  return !has_cut;
}

}  // namespace headrace::detail
