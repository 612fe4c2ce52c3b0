// The ring protocol: a ring of slots between any writer and any readers, be they the host, GPU
// teams or CPU teams.
//
//   word                     writer                           readers
//   a slot's heads and body  the replica that has the record  the replicas that have the record
//   released[reader]         that reading team                the writing teams
//   newest, pairs[2]         the writer                       the reader (`keep_latest` only)
//
// A ring lies in a GPU's memory if its readers are there and its writer is a GPU that can reach it,
// and otherwise in the host's. Its bodies may lie apart from the rest. An end's replicas take
// records round-robin. A slot has a head and may have a body. The head is stamped (see
// stamped_words.hpp), so the poll that finds a record has also fetched its header.
//
// A released word holds the position of the first record that its team is not done with, so the
// least of them bounds the free slots. Blocks that poll one line of host memory wait for one
// another, so there each polling lane has its own copy of the head, and each writing team its own
// copy of the released words.
//
// The `RingKind` (ring_mode.hpp) says where a record's values lie:
//
// - `in_head`: in the head, behind the header. This is for small records.
// - `body`: in the body. The head is released after them.
// - `pieces`: in the body, which holds a `Payload` and room for each range of the writing stage.
//   Each of the writer's lanes writes a head once its own pieces are in place.
// - `parts`: in the body, where each lane of a split role writes its own part. The first lane
//   writes the head, and each other lane one word after it, which holds that lane's flags.
// - `stamped_parts`: the same for a short record, whose body is stamped too (stamped_body.hpp).
// - `user_buffers`, `untrusted_buffers`: in the user's memory. The address follows the `Head`, in
//   the same row, and a body holds only the ranges that its record brings.
// - `channel`: in the head, which then holds one value and no `Head`. There are no bodies.
// - `queue`: in no slot. result_queue.hpp has that protocol.
//
// Under `WhenFull::keep_latest` the slots are the two pairs of Simpson's four-slot algorithm, so
// that neither side ever waits: the writer keeps to the pair that the reader has not named in its
// released word, and alternates within it. A fifth slot holds the end marker.
#pragma once

#include <headrace/detail/ring/ring_mode.hpp>
#include <headrace/detail/ring/stamped_body.hpp>
#include <headrace/detail/stage/record.hpp>

namespace headrace::detail {

// How many words a reader polls for one record, not counting a stamped body.
HEADRACE_FN constexpr u32 message_words(RingMode mode, u32 head_words, u32 lanes) {
  if (mode.in_pieces()) return head_words * lanes;
  return mode.in_parts() ? head_words + lanes - 1 : head_words;
}

// The extra words of a ring that keeps only the latest record.
struct LatestSlots {
  static constexpr u32 slots = 5;
  static constexpr u32 end_slot = 4;
  static constexpr u64 ended = 2;

  PaddedWord newest;    // the position after the newest record << 2 | `ended` | its pair
  PaddedWord pairs[2];  // the same for the newest of the pair << 1 | its place in the pair
};

// A ring as one end sees it.
struct RingView {
  u64* heads;  // for a reader, its first lane's copy
  u8* bodies;
  PaddedWord* released;  // for a reader, its first team's
  LatestSlots* latest;
  u64 body_bytes;
  u64 pieces_at;    // within a body: the first piece, or the ranges that a record brings
  u64 piece_bytes;  // from one piece, plane or lane's ranges to the next
  RingMode mode;
  u32 depth;
  u32 element_bytes;
  u32 size;        // the most elements in a record
  u32 head_words;  // of one head
  u32 lanes;       // how many write to each record
  u32 planes;      // of a record in parts; every part has a stretch in each plane
  u32 item_size;   // the elements that each of the writer's items has in a plane
  u32 copies;      // of the heads: for a writer in all, for a reader of its own
  u32 copy_words;  // from one copy to the next
  u32 slot_words;  // from one slot's heads to the next's
  u32 readers;     // the number of reading teams
  u32 released_copies;

  HEADRACE_FN u64* slot_heads(u32 slot) const { return heads + u64{slot} * slot_words; }
  HEADRACE_FN u8* body(u32 slot) const { return bodies + slot * body_bytes; }
  HEADRACE_FN u8* piece(u32 slot, u32 number) const {
    return body(slot) + pieces_at + number * piece_bytes;
  }
  // Words are read in pairs, so a stamped body has an even number.
  HEADRACE_FN u32 stamped_words() const { return round_up(body_words(size, element_bytes), 2U); }

  // A reader unpacks the heads into a buffer, the message, and a stamped body behind them.
  // `known_mode` equals `mode`, but on a GPU it is a compile-time constant.
  HEADRACE_FN u32 heads_bytes(RingMode known_mode) const {
    return message_words(known_mode, head_words, lanes) * sizeof(u64);
  }
  HEADRACE_FN u32 values_at(RingMode known_mode) const {
    return known_mode.has_stamped_body() ? round_up(heads_bytes(known_mode), 16U) : sizeof(Head);
  }
  HEADRACE_FN u32 message_bytes(RingMode known_mode) const {
    if (!known_mode.has_stamped_body()) return heads_bytes(known_mode);
    return values_at(known_mode) + stamped_words() * full_body_payload;
  }
};

// A position in a ring, with its slot and lap, so that advancing needs no division.
struct Cursor {
  u64 position;
  u32 slot;
  u32 lap;

  // `step` is at most `depth`.
  HEADRACE_FN void advance(u32 step, u32 depth) {
    position += step;
    slot += step;
    if (slot >= depth) {
      slot -= depth;
      ++lap;
    }
  }
};

}  // namespace headrace::detail
