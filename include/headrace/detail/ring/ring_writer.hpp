// The writing end of a ring, for one team or for the host. The protocol is in ring.hpp. No call
// waits.
#pragma once

#include <headrace/detail/ring/ring.hpp>

namespace headrace::detail {

// A message that is not yet wholly in its result queue. It lies `offset` bytes into the unit's
// shared memory, or into the team's scratch.
struct PendingMessage {
  u64 offset;
  u64 words;
  u64 sent;
  bool is_in_shared;
};

// What a writer carries from one lease to the next. In a queue, positions count words.
struct WriterState {
  Cursor at;
  u64 room_until;   // the first position that is not known to be free
  u32 pair_places;  // under `latest`: a bit for each pair, for the place of its newest record
  PendingMessage pending;
};

class RingWriter {
 public:
  // `mode` is the ring's, which a GPU knows at compile time.
  HEADRACE_FN RingWriter(const RingView& ring, RingMode mode, WriterState& state)
      : ring_(ring), mode_(mode), state_(state) {}

  // Whether the slot at the cursor may be written.
  template <class Unit>
  HEADRACE_FN bool has_room(Unit unit, u32 team) const {
    if (state_.at.position < state_.room_until) return true;
    if (mode_.keeps_latest()) {
      const u32 pair = 1 - unit.broadcast(unit.rank() == 0 ? pair_being_read() : 0);
      state_.at.slot = 2 * pair + 1 - (state_.pair_places >> pair & 1);
      state_.room_until = state_.at.position + 1;
      return true;
    }
    const PaddedWord* released =
        ring_.released + (ring_.released_copies > 1 ? team * ring_.readers : 0);
    u32 room = ring_.depth;
    HEADRACE_ROLLED
    for (const u32 reader : unit.indices(ring_.readers)) {
      // Acquires the slots from the reader's `store_after_reads`.
      const u64 until = load_acquire<Scope::system>(&released[reader].value) + ring_.depth;
      room = u32(lesser<u64>(room, until - lesser(until, state_.at.position)));
    }
    room = unit.min(room);
    unit.sync();
    state_.room_until = state_.at.position + room;
    return room > 0;
  }

  // Sends the `Head` at `message`, with any values that ride along behind it. The unit has met at a
  // barrier since they, and the body, were written.
  template <class Unit>
  HEADRACE_FN void publish(Unit unit, u32 lane, const u8* message, bool ends) const {
    if (mode_.has_body() && !mode_.skips_fence && (mode_.is_channel() || unit.rank() < row_words)) {
      fence(mode_.is_remote || mode_.has_remote_body ? Scope::system : Scope::gpu);
    }
    u64* words =
        ring_.slot_heads(mode_.keeps_latest() && ends ? LatestSlots::end_slot : state_.at.slot);
    if (mode_.in_pieces()) words += lane * row_words;
    const u64 stamp = stamp_of(state_.at.lap);
    if (mode_.in_parts() && lane != 0) {
      const u64 word = reinterpret_cast<const Head*>(message)->payload.flags | stamp;
      for (const u32 copy : unit.indices(gpu_code ? 1 : ring_.copies)) {
        store_after_fence(words + copy * ring_.copy_words + row_words + lane - 1, word);
      }
      return;
    }
    if (gpu_code && mode_.is_narrow) {
      const u64 word = pack(message, lesser(unit.rank(), ring_.head_words - 1), stamp);
      if (unit.rank() < ring_.head_words) store_after_fence(words + unit.rank(), word);
    }
    // Only the host's rings have copies. A marker's message ends with its head.
    const bool is_marker =
        !mode_.is_channel() &&
        (reinterpret_cast<const Head*>(message)->payload.flags & Marker::any) != 0;
    const u32 copies = gpu_code ? u32{!mode_.is_narrow} : ring_.copies;
    for (u32 copy = 0; copy < copies; ++copy, words += ring_.copy_words) {
      if (is_marker) [[unlikely]] {
        HEADRACE_ROLLED
        for (const u32 i : unit.indices(ring_.head_words)) {
          store_after_fence(words + i, pack(message, i % row_words, stamp));
        }
      } else {
        send_words(unit, words, message, ring_.head_words, stamp);
      }
    }
    if (mode_.keeps_latest()) publish_latest(unit, ends);
  }

  HEADRACE_FN void advance(u32 step) const {
    if (mode_.keeps_latest()) {
      ++state_.at.position;
    } else {
      state_.at.advance(step, ring_.depth);
    }
  }

 private:
  HEADRACE_FN u32 pair_being_read() const { return u32(load_in_order(&ring_.released->value) & 1); }

  // Makes this the newest record under `latest`. The reader must see the slot before its place in
  // the pair, and that place before the pair's number.
  template <class Unit>
  HEADRACE_FN void publish_latest(Unit unit, bool ends) const {
    LatestSlots& latest = *ring_.latest;
    const u32 pair = state_.at.slot / 2;
    unit.sync();
    if (ends) {
      if (unit.rank() != 0) return;
      store_in_order(&latest.newest.value,
                     load_in_order(&latest.newest.value) | LatestSlots::ended);
      return;
    }
    state_.pair_places ^= 1U << pair;
    if (unit.rank() != 0) return;
    store_in_order(&latest.pairs[pair].value, (state_.at.position + 1) << 1 | state_.at.slot % 2);
    store_in_order(&latest.newest.value, (state_.at.position + 1) << 2 | pair);
  }

  const RingView& ring_;
  RingMode mode_;
  WriterState& state_;
};

}  // namespace headrace::detail
