// The host's writing end of a ring.
#pragma once

#include <headrace/detail/ring/ring_writer.hpp>
#include <headrace/detail/team/team.hpp>
#include <span>
#include <vector>

#include "ring/ring_layout.hpp"

namespace headrace::detail {

// For one thread at a time.
class RecordWriter {
 public:
  // `needed_bytes` has, for each copy of the heads, how many bytes of a record its lane waits for.
  RecordWriter(const RingSpec& spec, const RingView& view, u64 start,
               const std::vector<u64>& needed_bytes);

  u64 record_bytes() const { return u64{view_.size} * view_.element_bytes; }
  u64 position() const { return state_.at.position; }

  // The position of the first record that some reader is not done with. Any thread may ask.
  u64 released() const;
  // Whether that many slots are free. Neither this nor `released` is for `latest`.
  bool has_room_for(u32 records);

  // Where a slot's samples lie. Null if they ride in its head, or lie elsewhere.
  u8* body(u32 slot) const {
    return has_body() && !view_.mode.is_indirect() ? view_.body(slot) : nullptr;
  }

  // Prefetches the cache lines that a small record is about to be written to.
  void prefetch_slot() const;

  // The calls after this one need a free slot.
  bool has_room() { return ring_writer().has_room(Solo{}, 0); }
  // Where the next record's samples go.
  u8* slot() const;
  // Copies a stretch of `record` into the slot.
  void fill(const u8* record, u64 first, u64 count) const;
  // Sends the head to the lanes that need no more than the slot's first `bytes`. The calls below
  // send theirs to the others.
  void publish_strip(const Head& head, u64 bytes);
  // `ranges` go along if the ring has room for them, and `address` if it is indirect.
  void publish(const Head& head, std::span<const Range> ranges, const u8* address = nullptr);
  // For a channel, whose values have no `Head`.
  void publish_channel_value(const void* value);
  // Sends an end marker, with any of `Marker`'s `reasons` for it. It has the last record's tag and
  // version, for the sake of last results. The slot's samples are left alone, since the user may
  // still be writing them.
  void publish_end(u32 reasons = 0);

 private:
  // One copy of a slot's head.
  struct Copy {
    u64 needed_bytes;
    u32 number;
  };

  template <class Hint>
  void each_line(std::span<const Copy> copies, Hint hint) const;
  void send(const u8* message, u32 limit, bool ends);
  u64* heads(const Copy& copy) const {
    return view_.slot_heads(state_.at.slot) + u64{copy.number} * view_.copy_words;
  }
  RingWriter ring_writer() { return {view_, view_.mode, state_}; }
  void send_whole();
  bool has_body() const { return view_.mode.has_body(); }

  RingView view_;
  u64 start_;
  WriterState state_;
  u32 range_lanes_;  // 0 if records bring no ranges
  bool across_bus_ = false;
  std::vector<Copy> copies_;  // in the order in which they are sent
  u32 sent_ = 0;              // copies of the current record's head
  Memory message_;
  Memory end_message_;
};

// A writer's state at the start of a run. Replica `replica` starts that many positions further on.
WriterState initial_writer_state(const RingView& view, u64 start, u32 replica);

}  // namespace headrace::detail
