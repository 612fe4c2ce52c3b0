// Sends a stream to another process, or deals it out round-robin to several.
#pragma once

#include <atomic>

#include "run/sink_endpoint.hpp"
#include "transport/ucx/mesh.hpp"
#include "transport/ucx/unanswered_records.hpp"

namespace headrace::detail::net {

// For the link thread, except `answered`, which any thread may call.
class StreamSender {
 public:
  StreamSender(Mesh& mesh, u32 link_stream, const std::vector<u32>& receivers,
               std::shared_ptr<SinkEndpoint> end, const Announcement& announcement);

  // Sends the records that the receivers have given credit for. False if there was none.
  bool pump();
  // Throws `Violation`.
  void on_progress(const Envelope& envelope);

  // If the stream leads to that process, which has failed: gives it up, and ends its branch.
  void end_side_branch(u32 process, const std::string& failure);

  // How many records from the start are answered, as far as the receivers have reported.
  u64 answered() const { return answered_; }
  // Whether the stream has ended, and all of it is answered or given up.
  bool is_done() const;
  // Whether a receiver may still read a slot.
  bool has_borrowed_slots() const { return outbox_.first_borrowed() != never; }
  UnansweredRecords& unanswered() { return unanswered_; }

 private:
  struct Receiver {
    u32 process;
    u64 sent = 0;  // including those in `batch`
    u64 credit_limit = 0;
    u64 answered = 0;
    bool is_done = false;
    std::vector<u8> batch = {};
    u64 batch_from = 0;
  };

  void send(const ReceivedRecord& record, Receiver& receiver);
  void send_batch(Receiver& receiver);
  void end(bool failed);

  Mesh& mesh_;
  u32 crossing_;
  std::shared_ptr<SinkEndpoint> end_;
  u64 element_bytes_;
  bool is_zero_copy_;  // records are sent from their slots
  u64 epoch_ns_ = epoch_ns();
  std::vector<Receiver> receivers_;
  Outbox outbox_;
  UnansweredRecords unanswered_;
  const ReceivedRecord* next_ = nullptr;  // taken from the ring, and not yet sent
  u64 sent_ = 0;
  u64 version_ = 0;  // it never falls, so all receivers change at one record
  bool has_ended_ = false;
  bool has_failed_ = false;
  bool is_given_up_ = false;
  std::atomic<u64> answered_ = 0;
};

}  // namespace headrace::detail::net
