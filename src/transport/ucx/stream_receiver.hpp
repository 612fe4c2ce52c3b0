// Receives a stream from another process, or merges one that several have shared.
//
// Of n senders, each owns every nth position of the ring. Flow control is by credit: a sender may
// send a record only once it has been told that the record's slot is free. So each record goes
// straight to its place, in whatever order they arrive, and a slow reader holds up only its own
// stream.
#pragma once

#include <atomic>

#include "run/source_endpoint.hpp"
#include "transport/ucx/mesh.hpp"
#include "transport/ucx/unanswered_records.hpp"

namespace headrace::detail::net {

// For the link thread, except `note_answered` and `answered`, which any thread may call.
class StreamReceiver {
 public:
  StreamReceiver(Mesh& mesh, const std::vector<u32>& senders,
                 LinkEndpoints::IncomingEnd incoming_end, const ParameterVersions& versions,
                 const Announcement& announcement);

  // Throws `Violation`.
  void on_message(const Envelope& envelope, const IncomingMessage& message);
  // Publishes, in order, the records that have fully arrived. False if there was none.
  bool pump();
  // Sends the senders their credit and the count of answered records. Unless `all` is set, it does
  // so only if one of them has run out of credit or has ended.
  void report(bool all);

  // The first `count` records are answered.
  void note_answered(u64 count);
  u64 answered() const { return answered_; }

  // Whether the stream has ended, all of it is answered, and the senders have been told.
  bool is_done() const { return is_done_; }
  UnansweredRecords& unanswered() { return unanswered_; }

 private:
  struct Sender {
    u32 process;
    u64 credit_limit = 0;  // this and `answered` as last sent to it
    u64 answered = 0;
    u64 received = 0;
    u64 total = never;  // known once it has ended
  };

  struct SlotState {
    bool is_occupied = false;
    Transfer transfer = Transfer::done;
    Head head{};
    u8* values = nullptr;
  };

  // How many of the first `positions` belong to the sender with this index.
  u64 share(u64 positions, u64 sender) const {
    return (positions + senders_.size() - 1 - sender) / senders_.size();
  }
  SlotState& admit(Sender& sender, u64 index, const WireHead& head);
  u64 bytes_in(const SlotState& slot) const {
    return slot.head.payload.count * format_.element.bytes;
  }
  bool publish_next();
  void close_if_over();
  u64 credit_limit() const;

  Mesh& mesh_;
  LinkEndpoints::IncomingEnd incoming_end_;
  SourceEndpoint& end_;
  const ParameterVersions& versions_;
  Format format_;
  u64 start_;
  u64 epoch_ns_ = epoch_ns();
  std::vector<Sender> senders_;
  std::vector<SlotState> slots_;  // one for each slot
  Memory small_values_;           // holds the values if the ring has no bodies
  u64 stride_;                    // between records there, or in the GPU's pool
  u64 credit_step_;               // the least new credit worth a message at once
  u64 published_ = 0;
  u64 reported_limit_ = 0;
  u64 version_ = 0;  // of the last record
  u64 least_sequence_;
  u64 sequence_limit_;  // below it, the position of a sample cannot overflow
  UnansweredRecords unanswered_;
  bool has_failed_ = false;
  bool is_done_ = false;
  std::atomic<u64> answered_ = 0;
};

}  // namespace headrace::detail::net
