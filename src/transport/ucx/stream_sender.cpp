// Packs small records into batches, and sends large ones by rendezvous.
#include "transport/ucx/stream_sender.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <utility>

namespace headrace::detail::net {
namespace {

// The most for each receiver, which is enough to keep its link busy.
constexpr u64 messages_in_flight = 32;
// After this many, the link thread goes on to its other work.
constexpr u32 records_at_a_time = 512;

}  // namespace

StreamSender::StreamSender(Mesh& mesh, u32 link_stream, const std::vector<u32>& receivers,
                           std::shared_ptr<SinkEndpoint> end, const Announcement& announcement)
    : mesh_(mesh),
      crossing_(link_stream),
      end_(std::move(end)),
      element_bytes_(announcement.format.element.bytes),
      is_zero_copy_(end_->reader().lend()),
      unanswered_(announcement.first_sequence) {
  for (const u32 process : receivers) receivers_.push_back({process});
}

// Nothing waits for a batch to fill: it holds what has piled up since the last one.
bool StreamSender::pump() {
  outbox_.recycle();
  if (has_ended_) return false;
  const u64 before = sent_;
  while (sent_ - before < records_at_a_time) {
    if (next_ == nullptr) next_ = end_->take_with_markers();
    if (next_ == nullptr || (next_->flags & Marker::end) != 0) break;
    Receiver& receiver = receivers_[sent_ % receivers_.size()];
    if (receiver.sent >= receiver.credit_limit ||
        outbox_.size() >= messages_in_flight * receivers_.size())
      break;
    send(*std::exchange(next_, nullptr), receiver);
  }
  for (Receiver& receiver : receivers_) send_batch(receiver);
  if (is_zero_copy_) end_->reader().give_back(std::min(sent_, outbox_.first_borrowed()));

  if (std::ranges::any_of(receivers_, [&](const Receiver& receiver) {
        return !mesh_.is_connected(receiver.process);
      })) {
    end(true);
  } else if (next_ != nullptr && (next_->flags & Marker::end) != 0) {
    end((next_->flags & Marker::failure) != 0);
  }
  return sent_ != before;
}

void StreamSender::send(const ReceivedRecord& record, Receiver& receiver) {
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
  unanswered_.note(header.sequence);
  const u64 bytes = sizeof head + values.size();
  if (receiver.batch.size() + bytes > max_batch_bytes) send_batch(receiver);
  if (bytes <= max_batch_bytes) {
    if (receiver.batch.empty()) receiver.batch_from = receiver.sent;
    receiver.batch.insert(receiver.batch.end(), bytes_of(head).begin(), bytes_of(head).end());
    receiver.batch.insert(receiver.batch.end(), values.begin(), values.end());
  } else {
    Outbox::PendingSend& message = outbox_.add();
    message.set_header(mesh_.envelope(Kind::record, crossing_, receiver.sent), head);
    if (is_zero_copy_) {
      message.borrowed_slot = sent_;
    } else {
      message.data.assign(values.begin(), values.end());
    }
    mesh_.send(receiver.process, SendProtocol::rendezvous, message,
               is_zero_copy_ ? values : message.data);
  }
  ++receiver.sent;
  ++sent_;
}

void StreamSender::send_batch(Receiver& receiver) {
  if (receiver.batch.empty()) return;
  Outbox::PendingSend& message = outbox_.add();
  message.set_header(mesh_.envelope(Kind::batch, crossing_, receiver.batch_from));
  std::swap(message.data, receiver.batch);
  mesh_.send(receiver.process, SendProtocol::eager, message, message.data);
}

void StreamSender::end(bool failed) {
  has_ended_ = true;
  has_failed_ = failed;
  for (const Receiver& receiver : receivers_) {
    mesh_.post(receiver.process, mesh_.envelope(Kind::end, crossing_, receiver.sent, failed));
  }
}

void StreamSender::on_progress(const Envelope& envelope) {
  const auto receiver = std::ranges::find(receivers_, envelope.from, &Receiver::process);
  require(receiver != receivers_.end() && envelope.answered <= receiver->sent,
          "an answer for records that it never got");
  receiver->credit_limit = std::max(receiver->credit_limit, envelope.index);
  receiver->answered = std::max(receiver->answered, envelope.answered);
  receiver->is_done |= envelope.flag != 0;
  u64 first_unanswered = sent_;
  for (u64 i = 0; i < receivers_.size(); ++i) {
    first_unanswered = std::min(first_unanswered, receivers_[i].answered * receivers_.size() + i);
  }
  answered_ = first_unanswered;
}

void StreamSender::end_side_branch(u32 process, const std::string& failure) {
  if (receivers_[0].process != process || is_done()) return;
  is_given_up_ = true;
  if (!has_ended_) end(true);
  end_->fail(std::make_exception_ptr(Error(failure)));
}

bool StreamSender::is_done() const {
  return is_given_up_ ||
         (has_ended_ && !has_failed_ && std::ranges::all_of(receivers_, &Receiver::is_done));
}

}  // namespace headrace::detail::net
