// Receives a stream from another process, or merges one that several have shared.
//
// Of n senders, each has every nth position of the ring. One may send a record only once it has
// been told that the record's slot is free, so each record goes straight to its place, in whatever
// order they arrive, and a slow reader holds up nothing but its own stream.
#pragma once

#include <atomic>

#include "run/source_end.hpp"
#include "transport/ucx/mesh.hpp"
#include "transport/ucx/unanswered_records.hpp"

namespace headrace::detail::net {

// For the link's thread, but for the two that concern answers.
class StreamReceiver {
 public:
  StreamReceiver(Mesh& mesh, const std::vector<u32>& senders, LinkEnds::Entrance entrance,
                 const ParameterVersions& versions, const Announcement& announcement);

  // Throws `Violation`.
  void hear(const Envelope& envelope, const Arrival& arrival);
  // Publishes what is whole and in turn. False if there was nothing to do.
  bool pump();
  // Tells the senders what is urgent, or with `all` whatever has changed.
  void report(bool all);

  // The first so many records.
  void note_answered(u64 count);
  u64 answered() const { return answered_; }

  // Whether the stream has ended, all of it is answered, and the senders have been told.
  bool is_done() const { return is_done_; }
  Numbering& numbering() { return numbering_; }

 private:
  struct Lane {
    u32 process;
    u64 room = 0;  // these two as it has been told
    u64 answered = 0;
    u64 received = 0;
    u64 total = never;  // once it has ended
  };

  struct BlockState {
    bool is_taken = false;
    Transfer transfer = Transfer::done;
    Head head{};
    u8* values = nullptr;
  };

  // Of the first `positions`, those that are the lane's.
  u64 share(u64 positions, u64 lane) const {
    return (positions + lanes_.size() - 1 - lane) / lanes_.size();
  }
  BlockState& admit(Lane& lane, u64 index, const WireHead& head);
  u64 bytes_in(const BlockState& block_state) const {
    return block_state.head.payload.count * format_.element.bytes;
  }
  bool publish_next();
  void close_if_over();
  u64 room() const;

  Mesh& mesh_;
  LinkEnds::Entrance entrance_;
  SourceEnd& end_;
  const ParameterVersions& versions_;
  Format format_;
  u64 start_;
  u64 epoch_ns_ = epoch_ns();
  std::vector<Lane> lanes_;
  std::vector<BlockState> block_states_;  // one for each slot
  Memory small_values_;                   // where the ring has no bodies
  u64 stride_;                            // of those, or of the pool
  u64 step_;                              // the least room that is worth a message at once
  u64 published_ = 0;
  u64 room_told_ = 0;
  u64 version_ = 0;  // of the last record
  u64 least_sequence_;
  u64 sequence_limit_;  // below it, the position of a sample cannot overflow
  Numbering numbering_;
  bool has_failed_ = false;
  bool is_done_ = false;
  std::atomic<u64> answered_ = 0;
};

}  // namespace headrace::detail::net
