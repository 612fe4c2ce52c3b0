#include "transport/ucx/stream_receiver.hpp"

#include <algorithm>
#include <utility>

namespace headrace::detail::net {

StreamReceiver::StreamReceiver(Mesh& mesh, const std::vector<u32>& senders,
                               LinkEnds::Entrance entrance, const ParameterVersions& versions,
                               const Announcement& announcement)
    : mesh_(mesh),
      entrance_(std::move(entrance)),
      end_(*entrance_.end),
      versions_(versions),
      format_(announcement.format),
      start_(end_.produced()),
      block_states_(end_.depth()),
      stride_(LinkEnds::stride_of(format_)),
      step_(std::max<u64>(end_.depth() / 4, 1)),
      least_sequence_(announcement.first_sequence),
      sequence_limit_(least_sequence_ +
                      std::min(~least_sequence_, (u64{1} << 62) / format_.size())),
      numbering_(announcement.first_sequence) {
  for (const u32 process : senders) lanes_.push_back({process});
  u8* apart = entrance_.pool;
  if (apart == nullptr && end_.body(0) == nullptr) {
    small_values_ = allocate_pages(block_states_.size() * stride_);
    apart = small_values_.get();
  }
  for (u32 slot = 0; slot < block_states_.size(); ++slot) {
    block_states_[slot].values = apart != nullptr ? apart + slot * stride_ : end_.body(slot);
  }
}

StreamReceiver::BlockState& StreamReceiver::admit(Lane& lane, u64 index, const WireHead& head) {
  require(index < std::min(lane.room, lane.total), "a record for which there is no room");
  const u64 position = index * lanes_.size() + (&lane - lanes_.data());
  BlockState& block_state = block_states_[position % block_states_.size()];
  require(position >= published_ && !block_state.is_taken, "a record twice");
  const bool is_absent = (head.flags & Marker::absent) != 0;
  const u64 most = is_absent ? 0 : format_.size();
  require(format_.varies ? head.count <= most : head.count == most, "a record of the wrong length");
  require(is_absent ? (head.flags & (Marker::end | Marker::failure)) == 0
                    : (head.flags & Marker::any) == 0,
          "a record with unknown flags");
  block_state.head = {{head.sequence, i64(head.time_ns - epoch_ns_), head.tag, head.version},
                      {head.count, head.omitted, head.flags, is_absent ? 1U : 0U}};
  // Until its values are there.
  block_state.transfer = Transfer::failed;
  block_state.is_taken = true;
  ++lane.received;
  return block_state;
}

void StreamReceiver::hear(const Envelope& envelope, const Arrival& arrival) {
  const auto lane = std::ranges::find(lanes_, envelope.from, &Lane::process);
  require(lane != lanes_.end(), "a stream that is not its own");
  if (envelope.kind == Kind::end) {
    require(
        lane->total == never && envelope.index >= lane->received && envelope.index <= lane->room,
        "an end that does not fit its records");
    lane->total = envelope.index;
    has_failed_ |= envelope.flag != 0;
  } else if (envelope.kind == Kind::record) {
    std::span header = arrival.header;
    BlockState& block_state = admit(*lane, envelope.index, take<WireHead>(header));
    require(arrival.offer != nullptr && arrival.offered_bytes == bytes_in(block_state),
            "a record of the wrong length");
    mesh_.worker().fetch(arrival, block_state.values, entrance_.pool != nullptr,
                         block_state.transfer);
  } else {
    u64 index = envelope.index;
    for (std::span data = arrival.data; !data.empty(); ++index) {
      BlockState& block_state = admit(*lane, index, take<WireHead>(data));
      const std::span values = take_bytes(data, bytes_in(block_state));
      require(values.empty() || entrance_.pool == nullptr, "a long record in a batch");
      std::ranges::copy(values, block_state.values);
      block_state.transfer = Transfer::done;
    }
  }
}

bool StreamReceiver::publish_next() {
  BlockState& block_state = block_states_[published_ % block_states_.size()];
  if (!block_state.is_taken || block_state.transfer != Transfer::done) return false;
  const u64 sequence = block_state.head.header.sequence;
  if (sequence < least_sequence_ || sequence >= sequence_limit_) {
    block_state.transfer = Transfer::failed;
    mesh_.blame(lanes_[published_ % lanes_.size()].process, {"a record out of order"});
    return false;
  }
  if (const auto ahead = i32(block_state.head.header.version - version_); ahead > 0) [[unlikely]] {
    // The sender may have heard of the decision on a change first.
    if (version_ + ahead > versions_.latest()) return false;
    version_ += ahead;
  }
  block_state.head.header.version = version_;
  if (entrance_.pool != nullptr) entrance_.registration->flush();
  end_.forward(block_state.head, block_state.values);
  numbering_.note(sequence);
  least_sequence_ = sequence + 1;
  block_state.is_taken = false;
  ++published_;
  return true;
}

// The stream is over when the sender whose turn it is has no more to give.
void StreamReceiver::close_if_over() {
  const Lane& lane = lanes_[published_ % lanes_.size()];
  const BlockState& block_state = block_states_[published_ % block_states_.size()];
  const bool has_ended = lane.total <= published_ / lanes_.size();
  if (!has_ended && block_state.is_taken && block_state.transfer == Transfer::failed &&
      mesh_.is_there(lane.process)) {
    mesh_.lose(lane.process, "a record could not be fetched from it");
  }
  if (!has_ended && mesh_.is_there(lane.process)) return;
  has_failed_ |= !has_ended;
  end_.close_as(has_failed_);
}

bool StreamReceiver::pump() {
  if (end_.is_closed()) return false;
  const u64 before = published_;
  while (publish_next()) {
  }
  close_if_over();
  // The readers' words are left alone while the senders have plenty of room.
  if (room_told_ + step_ <= published_ + block_states_.size() && room() >= room_told_ + step_) {
    report(true);
  }
  return published_ != before;
}

// A reader that has ended says that it is far ahead.
u64 StreamReceiver::room() const {
  return std::min(end_.released() - start_, published_) + block_states_.size();
}

void StreamReceiver::report(bool all) {
  if (is_done_) return;
  const u64 answered = answered_;
  const auto has_ended = [](const Lane& lane) { return lane.total != never; };
  const auto is_starved = [](const Lane& lane) { return lane.received == lane.room; };
  if (!all && std::ranges::none_of(lanes_, has_ended) && std::ranges::none_of(lanes_, is_starved)) {
    return;
  }
  is_done_ = end_.is_closed() && !has_failed_ && answered == published_ &&
             std::ranges::all_of(lanes_, has_ended);
  room_told_ = room();
  for (u64 turn = 0; turn < lanes_.size(); ++turn) {
    Lane& lane = lanes_[turn];
    if (is_done_ && lane.total != share(published_, turn)) {
      is_done_ = false;
      has_failed_ = true;
      return mesh_.blame(lane.process, {"more records than its share"});
    }
    Envelope progress =
        mesh_.envelope(Kind::progress, entrance_.crossing, share(room_told_, turn), is_done_);
    progress.answered = share(answered, turn);
    if (progress.index == lane.room && progress.answered == lane.answered && !is_done_) continue;
    lane.room = progress.index;
    lane.answered = progress.answered;
    mesh_.post(lane.process, progress);
  }
}

void StreamReceiver::note_answered(u64 count) {
  if (count > answered_) answered_ = count;
}

}  // namespace headrace::detail::net
