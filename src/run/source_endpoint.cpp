// Writes a source's records into its ring: whole, in strips, or as addresses in the user's buffers.
#include "run/source_endpoint.hpp"

#include <algorithm>
#include <utility>

#include "base/deadline_wait.hpp"

namespace headrace::detail {
namespace {

// For each lane's copy of a slot's head: how many bytes of a record must be written before that
// copy is sent. A role's first lane passes the header on, a stage with a context reads it, and
// one that must see every record also needs its flags. So those wait for the whole record.
std::vector<u64> strip_thresholds(const PlanLayout& layout, u32 source) {
  const Plan& plan = layout.plan;
  const RingView& writer = layout.addresses.ends[source][0];
  std::vector<u64> thresholds(writer.copies, never);
  if (!writer.mode.has_body()) return thresholds;
  for (const RingPlan::Reader reader : plan.rings[plan.roles[source].out_rings[0].ring].readers) {
    const RolePlan& role = plan.roles[reader.role];
    const auto reads_header = [&](u32 node) {
      return plan.checked.nodes[node].stage.facts.takes_context;
    };
    if (!role.has(Trait::split) || role.in_rings.size() > 1 || must_be_serial(plan.checked, role) ||
        std::ranges::any_of(role.nodes, reads_header)) {
      continue;
    }
    const u64 first =
        (layout.addresses.ends[reader.role][0].heads - writer.heads) / writer.copy_words;
    for (u32 lane = 1; lane < role.lanes; ++lane) {
      const Range reads = role.shares_of(lane)->reads;
      thresholds[first + lane] = (reads.last + u64{1}) * writer.element_bytes;
    }
  }
  return thresholds;
}

}  // namespace

SourceEndpoint::SourceEndpoint(std::shared_ptr<PlanLayout> layout, u32 role,
                               std::shared_ptr<ParameterVersions> versions,
                               std::shared_ptr<RunState> run_state, u32 spins,
                               std::shared_ptr<ReportSamples> report_samples)
    : layout_(std::move(layout)),
      versions_(std::move(versions)),
      run_state_(std::move(run_state)),
      report_samples_(std::move(report_samples)),
      role_(role),
      spins_(spins),
      source_spec_(layout_->plan.first_node(layout_->plan.roles[role]).source_spec),
      ring_plan_(layout_->plan.rings[layout_->plan.roles[role].out_rings[0].ring]),
      team_counters_(*layout_->addresses.role_layouts[role].team_counters),
      ring_(ring_plan_.spec, layout_->addresses.ends[role][0], layout_->plan.start,
            strip_thresholds(*layout_, role)),
      sequence_(source_spec_.first_sequence),
      payload_{ring_plan_.spec.size, 0, 0, 0},
      ranges_read_(ring_plan_.readers.size()) {
  if (ring_plan_.spec.mode.drops()) spare_ = allocate_pages(ring_.record_bytes());
  for (u32 i = 0; i < ring_plan_.readers.size(); ++i) {
    if (layout_->plan.roles[ring_plan_.readers[i].role].has(Trait::sent_ranges)) takes_ranges_ = i;
  }
}

Status SourceEndpoint::stream_status() const {
  if (run_state_->failed || run_state_->faulted || run_state_->owner_process.is_inherited())
    return Status::failed;
  return closed_ ? Status::ended : Status::ok;
}

bool SourceEndpoint::has(u32 count) const noexcept {
  if (stream_status() != Status::ok || ring_plan_.is_lossy()) return true;
  return produced() + std::min(count, depth()) <= released() + depth();
}

// Another thread holds the lock only to send a closed stream's end marker. A stop that finds the
// lock free after the close takes the stream to be complete, so `closed_` is checked again under
// the lock.
Status SourceEndpoint::lock_ring() {
  if (const Status status = stream_status(); status != Status::ok) return status;
  RingLock expected = RingLock::free;
  if (!ring_lock_.compare_exchange_strong(expected, RingLock::held)) return Status::ended;
  if (!closed_) return Status::ok;
  unlock_ring();
  return Status::ended;
}

Status SourceEndpoint::lock_with_free_slot(Duration timeout) {
  for (DeadlineWait wait(timeout, spins_);;) {
    if (const Status status = lock_ring(); status != Status::ok) return status;
    if (claimed_) return Status::ok;
    dropping_ = !ring_.has_room();
    if (!dropping_ || spare_) return Status::ok;
    unlock_ring();
    if (!wait.pause()) return Status::full;
  }
}

Slot<std::byte> SourceEndpoint::claim(Duration timeout) noexcept {
  if (const Status status = lock_with_free_slot(timeout); status != Status::ok) return {status, {}};
  claimed_ = true;
  u8* slot = dropping_ ? spare_.get() : ring_.slot();
  unlock_ring();
  return {Status::ok, {reinterpret_cast<std::byte*>(slot), ring_.record_bytes()}};
}

Status SourceEndpoint::publish(const Metadata& metadata) noexcept {
  if (const Status status = lock_ring(); status != Status::ok) return status;
  const bool valid = claimed_ && prepare(metadata);
  if (valid && wants_report_sample()) keep_report_sample(ring_.slot(), metadata);
  if (valid) send(metadata);
  unlock_ring();
  return valid ? Status::ok : Status::invalid;
}

Status SourceEndpoint::publish_strip(std::size_t bytes) noexcept {
  if (const Status status = lock_ring(); status != Status::ok) return status;
  const bool valid = claimed_ && bytes <= ring_.record_bytes();
  if (valid && !dropping_) {
    refresh_version();
    ring_.publish_strip({{sequence_, 0, 0, version_}, {ring_plan_.spec.size, 0, 0, 0}}, bytes);
  }
  in_strips_ |= valid;
  unlock_ring();
  return valid ? Status::ok : Status::invalid;
}

Status SourceEndpoint::push(std::span<const std::byte> record, const Metadata& metadata,
                            Duration timeout) noexcept {
  if (record.size() != ring_.record_bytes() || in_strips_) return Status::invalid;
  ring_.prefetch_slot();
  if (const Status status = lock_with_free_slot(timeout); status != Status::ok) return status;
  const bool valid = prepare(metadata);
  const auto* samples = reinterpret_cast<const u8*>(record.data());
  if (valid && wants_report_sample()) keep_report_sample(samples, metadata);
  if (valid && !dropping_) fill(samples, metadata);
  if (valid) send(metadata);
  unlock_ring();
  return valid ? Status::ok : Status::invalid;
}

// A change of parameters in mid-buffer can leave a record with ranges that cannot be sent.
Status SourceEndpoint::lend(const Buffer& buffer, u64 stride) noexcept {
  if (const Status status = lock_ring(); status != Status::ok) return status;
  const std::span all = buffer.each.empty() ? std::span(&buffer.metadata, 1) : buffer.each;
  Status status = ring_.has_room_for(buffer.records) ? Status::ok : Status::full;
  if (status == Status::ok && !std::ranges::all_of(all, [&](auto& one) { return prepare(one); })) {
    status = Status::invalid;
  }
  const u8* first =
      reinterpret_cast<u8*>(buffer.memory.data()) + buffer.offset + buffer.record_header;
  for (u32 i = 0; status == Status::ok && i < buffer.records; ++i) {
    Metadata metadata = all[buffer.each.empty() ? 0 : i];
    if (buffer.each.empty() && metadata.timestamp) *metadata.timestamp += i * buffer.period;
    if (prepare(metadata)) {
      if (wants_report_sample()) keep_report_sample(first + i * stride, metadata);
      send(metadata, first + i * stride);
    } else {
      count_lost();
    }
  }
  unlock_ring();
  return status;
}

// A record keeps the version of its first strip.
void SourceEndpoint::refresh_version() {
  if (dropping_ || in_strips_ || versions_->is_current(role_, version_)) return;
  version_ = versions_->version_for(role_, sequence_, ranges_read_);
}

// False if the record's ranges cannot be sent.
bool SourceEndpoint::prepare(const Metadata& metadata) {
  refresh_version();
  if (!takes_ranges_) return metadata.ranges.empty();
  const std::span ranges = dropping_ ? metadata.ranges : ranges_for(*takes_ranges_, metadata);
  const u32 samples = ring_plan_.spec.size;
  const u32 longest = source_spec_.max_range_length != 0 ? source_spec_.max_range_length : samples;
  return ranges.size() <= source_spec_.max_ranges && std::ranges::all_of(ranges, [&](Range range) {
           return range.first <= range.last && range.last < samples && range.size() <= longest;
         });
}

std::span<const Range> SourceEndpoint::ranges_for(u32 reader, const Metadata& metadata) const {
  if (reader == takes_ranges_ && !metadata.ranges.empty()) return metadata.ranges;
  return *ranges_read_[reader].ranges;
}

// Copies only what will be read.
void SourceEndpoint::fill(const u8* record, const Metadata& metadata) const {
  const u64 samples = ring_plan_.spec.size;
  u64 read = 0;
  for (u32 i = 0; i < ranges_read_.size() && read < samples; ++i) {
    read += ranges_read_[i].ranges == nullptr ? samples : ranges_read_[i].lead;
    if (read >= samples) break;
    for (const Range range : ranges_for(i, metadata)) read += range.size();
  }
  if (read >= samples) return ring_.fill(record, 0, samples);
  for (u32 i = 0; i < ranges_read_.size(); ++i) {
    ring_.fill(record, 0, ranges_read_[i].lead);
    for (const Range range : ranges_for(i, metadata)) ring_.fill(record, range.first, range.size());
  }
}

void SourceEndpoint::keep_report_sample(const u8* record, const Metadata& metadata) const {
  std::span<const Range> ranges;
  for (u32 i = 0; i < ranges_read_.size(); ++i) {
    if (ranges_read_[i].ranges != nullptr) ranges = ranges_for(i, metadata);
  }
  report_samples_->keep(sequence_, ranges, record,
                        u64{payload_.count} * ring_plan_.spec.element_bytes);
}

void SourceEndpoint::send(const Metadata& metadata, const u8* address) {
  constexpr u32 users_flags = 0xffff00 | RecordFlag::incomplete | RecordFlag::has_nan |
                              RecordFlag::saturated | RecordFlag::partial;
  claimed_ = in_strips_ = false;
  const u32 own_flags = payload_.flags | (metadata.flags & users_flags);
  if ((own_flags & RecordFlag::incomplete) != 0) incomplete_.add(1);
  if (dropping_) {
    ++sequence_;
    flags_ |= RecordFlag::after_loss;
    store_release(&team_counters_.dropped, team_counters_.dropped + 1);
    return;
  }
  const Clock::time_point timestamp = metadata.timestamp ? *metadata.timestamp : Clock::now();
  const std::span ranges =
      takes_ranges_ ? ranges_for(*takes_ranges_, metadata) : std::span<const Range>();
  const u32 flags = std::exchange(flags_, 0) | own_flags;
  ring_.publish({{sequence_++, timestamp.time_since_epoch().count(), metadata.tag, version_},
                 {payload_.count, payload_.omitted, flags, u32(ranges.size())}},
                ranges, address);
  store_release(&team_counters_.produced, ring_.position());
}

// A link still brings results while the run is failing, and nobody else closes its end.
void SourceEndpoint::forward(Head head, const u8* values) noexcept {
  head.header.version = versions_->version_for_forwarded(role_, head.header, ranges_read_);
  const RingSpec& spec = ring_plan_.spec;
  if (!spec.mode.has_body()) {
    std::copy_n(values, u64{head.payload.count} * spec.element_bytes, ring_.slot());
  }
  ring_.publish(head, {}, spec.mode.is_indirect() ? values : nullptr);
  store_release(&team_counters_.produced, ring_.position());
}

// If strips of the lost record were sent, some lanes have begun on it. A marker tells the others of
// it too, which keeps all in step.
void SourceEndpoint::count_lost() noexcept {
  if (in_strips_ && !dropping_ && lock_ring() == Status::ok) {
    ring_.publish({{sequence_, 0, 0, version_}, {0, 0, Marker::absent | Marker::given_up, 1}}, {});
    store_release(&team_counters_.produced, ring_.position());
    withdrawn_.add(1);
    unlock_ring();
  } else {
    given_up_.add(1);
  }
  if (std::exchange(in_strips_, false)) claimed_ = false;
  ++sequence_;
  flags_ |= RecordFlag::after_loss;
}

void SourceEndpoint::skip_lost(u64 count) noexcept {
  given_up_.add(count);
  sequence_ += count;
  if (count != 0) flags_ |= RecordFlag::after_loss;
}

void SourceEndpoint::close() noexcept {
  closed_ = true;
  if (!run_state_->owner_process.is_inherited()) send_end_marker();
}

void SourceEndpoint::send_end_marker() noexcept {
  RingLock expected = RingLock::free;
  if (!closed_ || !ring_lock_.compare_exchange_strong(expected, RingLock::held)) return;
  if (!ring_.has_room()) return unlock_ring();
  ring_.publish_end(end_reasons_);
  store_release(&team_counters_.produced, ring_.position() | TeamCounters::ended);
  ring_lock_ = RingLock::sealed;
}

}  // namespace headrace::detail
