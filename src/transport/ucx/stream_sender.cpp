#include "transport/ucx/stream_sender.hpp"

#include <algorithm>
#include <utility>

namespace headrace::detail::net {
namespace {

// For each receiver: enough to keep its link busy.
constexpr u64 letters_in_flight = 32;
// The thread then turns to its other work.
constexpr u32 records_at_a_time = 512;

}  // namespace

StreamSender::StreamSender(Mesh& mesh, u32 crossing, const std::vector<u32>& receivers,
                           std::shared_ptr<SinkEnd> end, const Announcement& announcement)
    : mesh_(mesh),
      crossing_(crossing),
      end_(std::move(end)),
      element_bytes_(announcement.format.element.bytes),
      borrows_(end_->reader().lend()),
      numbering_(announcement.first_sequence) {
  for (const u32 process : receivers) lanes_.push_back({process});
}

// Nothing waits for a batch to fill: it holds what has piled up since the last one.
bool StreamSender::pump() {
  outbox_.tidy();
  if (has_ended_) return false;
  const u64 before = sent_;
  while (sent_ - before < records_at_a_time) {
    if (next_ == nullptr) next_ = end_->take_marked();
    if (next_ == nullptr || (next_->flags & Marker::end) != 0) break;
    Lane& lane = lanes_[sent_ % lanes_.size()];
    if (lane.sent >= lane.room || outbox_.size() >= letters_in_flight * lanes_.size()) break;
    send(*std::exchange(next_, nullptr), lane);
  }
  for (Lane& lane : lanes_) send_batch(lane);
  if (borrows_) end_->reader().give_back(std::min(sent_, outbox_.first_borrowed()));

  if (std::ranges::any_of(lanes_,
                          [&](const Lane& lane) { return !mesh_.is_there(lane.process); })) {
    end(true);
  } else if (next_ != nullptr && (next_->flags & Marker::end) != 0) {
    end((next_->flags & Marker::failure) != 0);
  }
  return sent_ != before;
}

void StreamSender::send(const ReceivedRecord& record, Lane& lane) {
  const Header& header = record.header;
  const bool is_absent = (record.flags & Marker::absent) != 0;
  const std::span values = record.values.first(is_absent ? 0 : record.values.size());
  version_ = std::max(version_, header.version);
  const WireHead head{header.sequence,
                      u64(header.timestamp_ns) + epoch_ns_,
                      header.tag,
                      u32(values.size() / element_bytes_),
                      u32(std::min<u64>(record.omitted, ~u32{0})),
                      record.flags,
                      u32(version_)};
  numbering_.note(header.sequence);
  const u64 bytes = sizeof head + values.size();
  if (lane.batch.size() + bytes > max_batch_bytes) send_batch(lane);
  if (bytes <= max_batch_bytes) {
    if (lane.batch.empty()) lane.batch_from = lane.sent;
    lane.batch.insert(lane.batch.end(), bytes_of(head).begin(), bytes_of(head).end());
    lane.batch.insert(lane.batch.end(), values.begin(), values.end());
  } else {
    Outbox::Letter& letter = outbox_.add();
    letter.set_header(mesh_.envelope(Kind::record, crossing_, lane.sent), head);
    if (borrows_) {
      letter.borrows = sent_;
    } else {
      letter.data.assign(values.begin(), values.end());
    }
    mesh_.send(lane.process, Manner::offered, letter, borrows_ ? values : letter.data);
  }
  ++lane.sent;
  ++sent_;
}

void StreamSender::send_batch(Lane& lane) {
  if (lane.batch.empty()) return;
  Outbox::Letter& letter = outbox_.add();
  letter.set_header(mesh_.envelope(Kind::batch, crossing_, lane.batch_from));
  std::swap(letter.data, lane.batch);
  mesh_.send(lane.process, Manner::eager, letter, letter.data);
}

void StreamSender::end(bool failed) {
  has_ended_ = true;
  has_failed_ = failed;
  for (const Lane& lane : lanes_) {
    mesh_.post(lane.process, mesh_.envelope(Kind::end, crossing_, lane.sent, failed));
  }
}

void StreamSender::hear_progress(const Envelope& envelope) {
  const auto lane = std::ranges::find(lanes_, envelope.from, &Lane::process);
  require(lane != lanes_.end() && envelope.answered <= lane->sent,
          "an answer for records that it never got");
  lane->room = std::max(lane->room, envelope.index);
  lane->answered = std::max(lane->answered, envelope.answered);
  lane->is_done |= envelope.flag != 0;
  u64 first_open = sent_;
  for (u64 turn = 0; turn < lanes_.size(); ++turn) {
    first_open = std::min(first_open, lanes_[turn].answered * lanes_.size() + turn);
  }
  answered_ = first_open;
}

bool StreamSender::is_done() const {
  return has_ended_ && !has_failed_ && std::ranges::all_of(lanes_, &Lane::is_done);
}

}  // namespace headrace::detail::net
