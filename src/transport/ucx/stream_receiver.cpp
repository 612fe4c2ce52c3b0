// Checks each incoming record, puts it in its slot, and returns credit to the senders.
#include "transport/ucx/stream_receiver.hpp"

#include <algorithm>
#include <utility>

namespace headrace::detail::net {

StreamReceiver::StreamReceiver(Mesh& mesh, const std::vector<u32>& senders,
                               LinkEndpoints::IncomingEnd incoming_end,
                               const ParameterVersions& versions, const Announcement& announcement)
    : mesh_(mesh),
      incoming_end_(std::move(incoming_end)),
      end_(*incoming_end_.end),
      versions_(versions),
      format_(announcement.format),
      start_(end_.produced()),
      slots_(end_.depth()),
      stride_(LinkEndpoints::stride_of(format_)),
      credit_step_(std::max<u64>(end_.depth() / 4, 1)),
      least_sequence_(announcement.first_sequence),
      sequence_limit_(least_sequence_ +
                      std::min(~least_sequence_, (u64{1} << 62) / format_.size())),
      unanswered_(announcement.first_sequence) {
  for (const u32 process : senders) senders_.push_back({process});
  u8* separate_values = incoming_end_.pool;
  if (separate_values == nullptr && end_.body(0) == nullptr) {
    small_values_ = allocate_pages(slots_.size() * stride_);
    separate_values = small_values_.get();
  }
  for (u32 slot = 0; slot < slots_.size(); ++slot) {
    slots_[slot].values =
        separate_values != nullptr ? separate_values + slot * stride_ : end_.body(slot);
  }
}

StreamReceiver::SlotState& StreamReceiver::admit(Sender& sender, u64 index, const WireHead& head) {
  require(index < std::min(sender.credit_limit, sender.total),
          "a record for which there is no room");
  const u64 position = index * senders_.size() + (&sender - senders_.data());
  SlotState& slot = slots_[position % slots_.size()];
  require(position >= published_ && !slot.is_occupied, "a record twice");
  const bool is_absent = (head.flags & Marker::absent) != 0;
  const u64 most = is_absent ? 0 : format_.size();
  require(format_.varies ? head.count <= most : head.count == most, "a record of the wrong length");
  require(is_absent ? (head.flags & (Marker::end | Marker::failure)) == 0
                    : (head.flags & Marker::any) == 0,
          "a record with unknown flags");
  slot.head = {{head.sequence, i64(head.time_ns - epoch_ns_), head.tag, head.version},
               {head.count, head.omitted, head.flags, is_absent ? 1U : 0U}};
  // Not publishable until its values have arrived.
  slot.transfer = Transfer::failed;
  slot.is_occupied = true;
  ++sender.received;
  return slot;
}

void StreamReceiver::on_message(const Envelope& envelope, const IncomingMessage& message) {
  const auto sender = std::ranges::find(senders_, envelope.from, &Sender::process);
  require(sender != senders_.end(), "a stream that is not its own");
  if (envelope.kind == Kind::end) {
    require(sender->total == never && envelope.index >= sender->received &&
                envelope.index <= sender->credit_limit,
            "an end that does not fit its records");
    sender->total = envelope.index;
    has_failed_ |= envelope.flag != 0;
  } else if (envelope.kind == Kind::record) {
    std::span header = message.header;
    SlotState& slot = admit(*sender, envelope.index, take<WireHead>(header));
    require(message.rendezvous_descriptor != nullptr && message.rendezvous_bytes == bytes_in(slot),
            "a record of the wrong length");
    mesh_.worker().fetch(message, slot.values, incoming_end_.pool != nullptr, slot.transfer);
  } else {
    u64 index = envelope.index;
    for (std::span data = message.data; !data.empty(); ++index) {
      SlotState& slot = admit(*sender, index, take<WireHead>(data));
      const std::span values = take_bytes(data, bytes_in(slot));
      require(values.empty() || incoming_end_.pool == nullptr, "a long record in a batch");
      std::ranges::copy(values, slot.values);
      slot.transfer = Transfer::done;
    }
  }
}

bool StreamReceiver::publish_next() {
  SlotState& slot = slots_[published_ % slots_.size()];
  if (!slot.is_occupied || slot.transfer != Transfer::done) return false;
  const u64 sequence = slot.head.header.sequence;
  if (sequence < least_sequence_ || sequence >= sequence_limit_) {
    slot.transfer = Transfer::failed;
    mesh_.reject(senders_[published_ % senders_.size()].process, {"a record out of order"});
    return false;
  }
  if (const auto ahead = i32(slot.head.header.version - version_); ahead > 0) [[unlikely]] {
    // The sender may have got the decision on a change first. The record waits until this process
    // has that version too.
    if (version_ + ahead > versions_.latest()) return false;
    version_ += ahead;
  }
  slot.head.header.version = version_;
  if (incoming_end_.pool != nullptr) incoming_end_.registration->flush();
  end_.forward(slot.head, slot.values);
  unanswered_.note(sequence);
  least_sequence_ = sequence + 1;
  slot.is_occupied = false;
  ++published_;
  return true;
}

// The stream is over when the sender that owns the next position has ended or is lost.
void StreamReceiver::close_if_over() {
  const Sender& sender = senders_[published_ % senders_.size()];
  const SlotState& slot = slots_[published_ % slots_.size()];
  const bool has_ended = sender.total <= published_ / senders_.size();
  if (!has_ended && slot.is_occupied && slot.transfer == Transfer::failed &&
      mesh_.is_connected(sender.process)) {
    mesh_.mark_lost(sender.process, "a record could not be fetched from it");
  }
  if (!has_ended && mesh_.is_connected(sender.process)) return;
  has_failed_ |= !has_ended;
  end_.close_as(has_failed_ ? Marker::failure : 0);
}

bool StreamReceiver::pump() {
  if (end_.is_closed()) return false;
  const u64 before = published_;
  while (publish_next()) {
  }
  close_if_over();
  // While the senders have plenty of credit, this avoids loading the readers' released counts.
  if (reported_limit_ + credit_step_ <= published_ + slots_.size() &&
      credit_limit() >= reported_limit_ + credit_step_) {
    report(true);
  }
  return published_ != before;
}

// The first position whose slot is not free yet. A reader that has ended reports a count far ahead,
// hence the minimum.
u64 StreamReceiver::credit_limit() const {
  return std::min(end_.released() - start_, published_) + slots_.size();
}

void StreamReceiver::report(bool all) {
  if (is_done_) return;
  const u64 answered = answered_;
  const auto has_ended = [](const Sender& sender) { return sender.total != never; };
  const auto is_starved = [](const Sender& sender) {
    return sender.received == sender.credit_limit;
  };
  if (!all && std::ranges::none_of(senders_, has_ended) &&
      std::ranges::none_of(senders_, is_starved)) {
    return;
  }
  is_done_ = end_.is_closed() && !has_failed_ && answered == published_ &&
             std::ranges::all_of(senders_, has_ended);
  reported_limit_ = credit_limit();
  for (u64 i = 0; i < senders_.size(); ++i) {
    Sender& sender = senders_[i];
    if (is_done_ && sender.total != share(published_, i)) {
      is_done_ = false;
      has_failed_ = true;
      return mesh_.reject(sender.process, {"more records than its share"});
    }
    Envelope progress = mesh_.envelope(Kind::progress, incoming_end_.link_stream,
                                       share(reported_limit_, i), is_done_);
    progress.answered = share(answered, i);
    if (progress.index == sender.credit_limit && progress.answered == sender.answered && !is_done_)
      continue;
    sender.credit_limit = progress.index;
    sender.answered = progress.answered;
    mesh_.post(sender.process, progress);
  }
}

void StreamReceiver::note_answered(u64 count) {
  if (count > answered_) answered_ = count;
}

}  // namespace headrace::detail::net
