// Sorts each packet into its record, or counts it as late, repeated or foreign.
#include "transport/udp/reassembler.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace headrace::detail::udp {
namespace {

// How far behind the open records a packet is still known to have arrived or not.
constexpr i64 history = 4096;
// A longer leap is a restart, and not a loss.
constexpr i64 longest_gap = i64{1} << 24;
constexpr u32 most_logged_starts = 10;

}  // namespace

Reassembler::Reassembler(const PacketLayout& layout, u32 depth, Duration timeout,
                         RecordSlots& slots)
    : layout_(layout),
      depth_(depth),
      timeout_(timeout),
      slots_(slots),
      payload_(layout.payload),
      is_payload_settled_(payload_ != 0),
      parts_(payload_ != 0 ? i64(divide_up(layout.record_bytes, payload_)) : 1),
      stray_samples_(max_packet_bytes) {
  spare_.reserve(depth);
}

i64 Reassembler::distance(u64 from, u64 to) const {
  const u32 unused = 64 - 8 * layout_.sequence.bytes;
  return std::clamp(i64((to - from) << unused) >> unused, -2 * longest_gap, 2 * longest_gap);
}

u8* Reassembler::spare(u64 position) {
  if (position < spare_.size()) return spare_[position];
  u8* slot = slots_.claim();
  return slot != nullptr ? spare_.emplace_back(slot) : nullptr;
}

void Reassembler::aim(std::span<Packet> batch) {
  for (Packet& packet : batch) packet.place = {};
  if (open_.empty()) return;
  auto packet = batch.begin();
  u64 spares = 0;
  for (i64 part = next_ % parts_; packet != batch.end(); part = 0) {
    const OpenRecord& newest = open(next_ / parts_);
    u8* slot = part != 0 && newest.packets != 0 ? newest.slot : spare(spares++);
    if (slot == nullptr) return;
    for (; part < parts_ && packet != batch.end(); ++part, ++packet) {
      packet->place = {slot + part * payload_, bytes_of(part)};
    }
  }
}

void Reassembler::take(std::span<Packet> batch, Clock::time_point now) {
  now_ = now;
  counters_.received += batch.size();
  const u32 header = layout_.header;
  for (u64 i = 0; i < batch.size(); ++i) {
    const Packet& packet = batch[i];
    const u64 bytes = packet.size - std::min(packet.size, header);
    const u64 number = bytes != 0 ? layout_.sequence.read(packet.buffer) : 0;
    if (!packet.place.empty()) {
      if (!packet.is_from_stranger && index_of(number) == next_ && fits(next_ % parts_, bytes)) {
        put({number, packet.place});
        continue;
      }
      // The rest of the batch may lie in one another's places, so all leave theirs first.
      for (Packet& later : batch.subspan(i)) {
        std::ranges::copy(std::exchange(later.place, {}), later.buffer + header);
      }
    }
    if (packet.is_from_stranger) {
      ++counters_.foreign;
    } else if (bytes == 0 || packet.size > max_packet_bytes ||
               !(is_payload_settled_ ? fits(parts_ - 1, bytes) : layout_.divides_evenly(bytes))) {
      reject_size(packet.size);
    } else {
      take({number, {packet.buffer + header, bytes}});
    }
  }
}

void Reassembler::take(Piece piece) {
  const u64 bytes = piece.samples.size();
  if (open_.empty()) {
    if (is_payload_settled_ && !fits(i64(count_of(piece.number) % parts_), bytes)) {
      return reject_size(layout_.header + bytes);
    }
    start(piece);
    return put(piece);
  }
  const i64 index = index_of(piece.number);
  const i64 after_next_record = (divide_up(next_, parts_) + 1) * parts_;
  const bool is_near =
      index >= oldest_ * parts_ && index < std::max(next_ + trusted_leap, after_next_record);
  if (is_near && !is_new_size(bytes)) return put(piece);
  take_stray(piece);
}

void Reassembler::take_stray(Piece piece) {
  const u64 bytes = piece.samples.size();
  if (stray_ && (is_payload_settled_ || bytes == stray_->samples.size())) {
    const i64 step = distance(stray_->number, piece.number);
    if (step != 0 && std::abs(step) <= std::max(trusted_leap, parts_)) {
      const Piece stray = *std::exchange(stray_, {});
      return step > 0 ? follow(stray, piece) : follow(piece, stray);
    }
  }
  if (!is_new_size(bytes) && count_if_old(piece.number)) return;
  dismiss_stray();
  std::ranges::copy(piece.samples, stray_samples_.begin());
  stray_ = {piece.number, {stray_samples_.data(), bytes}};
}

// Counts a packet from before the open records, unless the sender may have restarted with it. That
// shows in a number at the start of the count or of this stream, or in many with nothing new.
bool Reassembler::count_if_old(u64 number) {
  const i64 index = index_of(number);
  const i64 behind = oldest_ * parts_ - index;
  if (behind <= 0 || behind > longest_gap) return false;
  const bool is_remembered = behind <= history;
  const bool is_copy = is_remembered && has_arrived(index);
  // After a silence, even a recent number may be a restart.
  if (behind > reorder || is_silent_) {
    if (index < 0) return false;
    const bool is_at_start =
        std::min(u64(index), count_of(number)) < u64(std::min(trusted_leap, behind));
    const bool is_awaited = is_remembered && !is_copy;
    if (!is_awaited && (is_at_start || (++old_in_a_row_ > reorder && is_silent_))) return false;
  }
  ++(is_copy ? counters_.repeated : counters_.late);
  if (is_remembered) has_arrived(index) = true;
  if (is_copy && index + 1 == next_) note_misfit(number);
  return true;
}

// Numbers that leap about, or stand still, are most likely read from the wrong bytes.
void Reassembler::note_misfit(u64 number) {
  constexpr std::size_t enough = 4;
  if (has_logged_misfits_) return;
  misfits_.push_back(number);
  if (misfits_.size() < enough) return;
  has_logged_misfits_ = true;
  std::string numbers;
  for (const u64 misfit : misfits_) numbers += number_text(misfit) + ", ";
  slots_.log("packets have the numbers " + numbers +
             "which do not rise by one, and are ignored; check the offset, width and byte order in "
             "sequence");
}

// Two packets agree that the stream has moved.
void Reassembler::follow(Piece first, Piece second) {
  const i64 gap = index_of(first.number) - next_;
  // A short gap may end near the count's start by chance, as the counter wraps.
  const bool counts_anew = count_of(first.number) < trusted_leap && (is_silent_ || gap > history);
  if (is_new_size(first.samples.size())) {
    for (const OpenRecord& record : open_) {
      counters_.foreign += record.packets;
      if (record.slot != nullptr) spare_.push_back(record.slot);
    }
    start(first);
  } else if (gap < 0 || gap > longest_gap || counts_anew) {
    const u64 last = (base_ + u64(next_) - 1) & layout_.sequence.mask();
    close_until(divide_up(next_, parts_));
    if (++counters_.restarts <= most_logged_starts) {
      slots_.log("the packets' numbers restart at " + number_text(first.number) + ", after " +
                 number_text(last));
    }
    start(first);
  }
  put(first);
  take(second);
}

void Reassembler::dismiss_stray() {
  if (!stray_) return;
  const i64 index = index_of(stray_->number);
  const bool is_copy = index < next_ && index >= oldest_ * parts_ - history && has_arrived(index) &&
                       !is_new_size(stray_->samples.size());
  ++(is_copy ? counters_.repeated : counters_.foreign);
  if (!is_copy && !is_new_size(stray_->samples.size())) note_misfit(stray_->number);
  stray_.reset();
}

void Reassembler::start(Piece first) {
  if (!is_payload_settled_) payload_ = first.samples.size();
  parts_ = i64(divide_up(layout_.record_bytes, payload_));
  const u64 count = count_of(first.number);
  next_ = i64(count % parts_);
  base_ = first.number - next_;
  oldest_ = 0;
  // Half of the slots are left for the records that are being read.
  open_.assign(std::min<i64>(1 + divide_up(reorder, parts_), std::max(depth_ / 2, 2U)), {});
  arrived_.assign(std::bit_ceil(history + open_.size() * parts_), false);
  const bool wrap_shifts_records = layout_.sequence.bytes <= 4 && !std::has_single_bit(u64(parts_));
  if (++starts_ <= most_logged_starts && wrap_shifts_records && count >= u64(parts_)) {
    slots_.log("joined at packet " + number_text(first.number) +
               ", and takes records to start at multiples of " + number_text(parts_) +
               "; if the counter has wrapped before, restart the sender");
  }
}

// The packet's record is open, or is yet to be.
void Reassembler::put(Piece piece) {
  const i64 index = index_of(piece.number);
  const i64 record = index / parts_;
  const i64 part = index % parts_;
  if (!fits(part, piece.samples.size())) return reject_size(layout_.header + piece.samples.size());
  close_until(record + 1 - std::ssize(open_));
  if (has_arrived(index)) {
    ++counters_.repeated;
    if (index + 1 == next_) note_misfit(piece.number);
    return;
  }
  dismiss_stray();
  misfits_.clear();
  old_in_a_row_ = 0;
  has_arrived(index) = true;
  next_ = std::max(next_, index + 1);
  OpenRecord& own = open(record);
  if (own.packets++ == 0) {
    own.slot = spare(0);
    if (own.slot != nullptr) spare_.erase(spare_.begin());
  }
  own.last_arrival = last_arrival_ = now_;
  is_silent_ = false;
  if (own.slot != nullptr && own.slot + part * payload_ != piece.samples.data()) {
    std::memcpy(own.slot + part * payload_, piece.samples.data(), bytes_of(part));
  }
  while (open(oldest_).packets == parts_) close_oldest();
}

void Reassembler::close_until(i64 record) {
  while (oldest_ < record && oldest_ * parts_ < next_) close_oldest();
  if (oldest_ >= record) return;
  // Nothing of the others has come, so any number of them go at once.
  const i64 records = record - oldest_;
  counters_.lost += records * parts_;
  slots_.lose(records);
  forget((oldest_ + std::ssize(open_)) * parts_, records * parts_);
  oldest_ = record;
  next_ = record * parts_;
}

void Reassembler::close_oldest() {
  const OpenRecord record = std::exchange(open(oldest_), {});
  const i64 first = oldest_ * parts_;
  const bool is_complete = record.packets == parts_;
  counters_.lost += parts_ - record.packets;
  is_payload_settled_ |= is_complete;
  if (record.slot == nullptr) {
    slots_.lose(1);
  } else {
    for (i64 part = 0; part < parts_ && !is_complete; ++part) {
      if (!has_arrived(first + part)) std::memset(record.slot + part * payload_, 0, bytes_of(part));
    }
    slots_.deliver(record.slot, (base_ + u64(first)) & layout_.sequence.mask(), is_complete);
  }
  forget(first + std::ssize(open_) * parts_, parts_);
  ++oldest_;
  next_ = std::max(next_, oldest_ * parts_);
}

void Reassembler::forget(i64 first, i64 count) {
  for (i64 i = 0; i < std::min(count, std::ssize(arrived_)); ++i) has_arrived(first + i) = false;
}

void Reassembler::expire(Clock::time_point now) {
  is_silent_ = now - last_arrival_ >= timeout_;
  for (i64 record = divide_up(next_, parts_) - 1; record >= oldest_; --record) {
    const OpenRecord& own = open(record);
    if (own.packets == 0 || now - own.last_arrival < timeout_) continue;
    close_until(record + 1);
    while (open(oldest_).packets == parts_) close_oldest();
  }
}

void Reassembler::finish() {
  dismiss_stray();
  close_until(divide_up(next_, parts_));
}

void Reassembler::reject_size(u64 bytes) {
  ++counters_.foreign;
  if (std::exchange(has_logged_size_, true)) return;
  slots_.log("a packet of " + counted(bytes, "byte") + " does not fit a header of " +
             number_text(layout_.header) + " and records of " + number_text(layout_.record_bytes) +
             (is_payload_settled_ ? " in parts of " + number_text(payload_) : " in equal parts") +
             ", and counts as foreign; check header, payload, dtype and shape");
}

}  // namespace headrace::detail::udp
