// Sends a stream to another process, or deals it out to several in turn.
#pragma once

#include <atomic>

#include "run/sink_end.hpp"
#include "transport/ucx/mesh.hpp"
#include "transport/ucx/unanswered_records.hpp"

namespace headrace::detail::net {

// For the link's thread, but for `answered`.
class StreamSender {
 public:
  StreamSender(Mesh& mesh, u32 crossing, const std::vector<u32>& receivers,
               std::shared_ptr<SinkEnd> end, const Announcement& announcement);

  // Sends what there is room for. False if there was nothing to do.
  bool pump();
  // Throws `Violation`.
  void hear_progress(const Envelope& envelope);

  // The first so many records, as far as the receivers have said.
  u64 answered() const { return answered_; }
  // Whether the stream has ended, and all of it is answered.
  bool is_done() const;
  // Whether a receiver may still read a slot.
  bool lends() const { return outbox_.first_borrowed() != never; }
  Numbering& numbering() { return numbering_; }

 private:
  struct Lane {
    u32 process;
    u64 sent = 0;  // with those in the batch
    u64 room = 0;
    u64 answered = 0;
    bool is_done = false;
    std::vector<u8> batch = {};
    u64 batch_from = 0;
  };

  void send(const ReceivedRecord& record, Lane& lane);
  void send_batch(Lane& lane);
  void end(bool failed);

  Mesh& mesh_;
  u32 crossing_;
  std::shared_ptr<SinkEnd> end_;
  u64 element_bytes_;
  bool borrows_;  // records are sent from their slots
  u64 epoch_ns_ = epoch_ns();
  std::vector<Lane> lanes_;
  Outbox outbox_;
  Numbering numbering_;
  const ReceivedRecord* next_ = nullptr;  // taken from the ring, and not yet sent
  u64 sent_ = 0;
  u64 version_ = 0;  // it never falls, so all receivers change at one record
  bool has_ended_ = false;
  bool has_failed_ = false;
  std::atomic<u64> answered_ = 0;
};

}  // namespace headrace::detail::net
