// A team's end of the queues that take results of varying length to the host.
//
//   word              lives in      writer       readers
//   the team's queue  host memory   that team    the host
//   released[team]    host memory   the host     that team's first thread
//
// Each team has a queue of stamped words to itself, so no team waits for another, and the host puts
// the pieces in order. A message is the record's header (for piece 0), a frame, and the values. It
// may be longer than the queue. `released` counts the words that the host has read. Of the view,
// `heads` are the queues and `depth` is the logarithm of their length.
#pragma once

#include <headrace/detail/ring/ring_writer.hpp>

namespace headrace::detail {

class ResultQueue {
 public:
  HEADRACE_FN ResultQueue(const RingView& view, u32 team) : view_(view), team_(team) {}

  HEADRACE_FN u64 capacity() const { return u64{1} << view_.depth; }
  HEADRACE_FN u64 stamp(u64 position) const { return stamp_of(position >> view_.depth); }
  HEADRACE_FN u64* word(u64 position) const {
    return view_.heads + (u64{team_} << view_.depth) + (position & (capacity() - 1));
  }
  HEADRACE_FN u64* released() const { return &view_.released[team_].value; }

  // Sends as much of the parcel at `message` as there is room for. True once it is all sent.
  template <class Unit>
  HEADRACE_FN bool send(Unit unit, WriterState& state, const u8* message) const {
    PendingMessage& pending = state.pending;
    while (pending.sent < pending.words) {
      if (room(state) == 0) ask_for_room(unit, state);
      const auto count =
          u32(lesser(pending.words - pending.sent, lesser(room(state), most_at_once)));
      if (count == 0) return false;
      put(unit, state, message + pending.sent * word_payload, count);
    }
    return true;
  }

  // Sends a new parcel at once if it is known to fit, as nearly all do.
  template <class Unit>
  HEADRACE_FN void offer(Unit unit, WriterState& state, const u8* message) const {
    if (state.pending.words <= lesser(room(state), most_at_once))
      put(unit, state, message, u32(state.pending.words));
  }

  // Asks the host for room between records, so that an answer seldom has to.
  template <class Unit>
  HEADRACE_FN void top_up(Unit unit, WriterState& state) const {
    if (room(state) < capacity() / 2) ask_for_room(unit, state);
  }

 private:
  // Keeps a message's offsets within 32 bits.
  static constexpr u64 most_at_once = u64{1} << 28;

  // Words go, and are given back, in whole rows, so `message` is aligned to 8 bytes.
  template <class Unit>
  HEADRACE_FN void put([[maybe_unused]] Unit unit, WriterState& state, const u8* message,
                       u32 count) const {
    if constexpr (gpu_code) {
      u64* words = word(0);
      const u32 first = u32(state.at.position) & u32(capacity() - 1);
      const u64 lap = state.at.position >> view_.depth;
      HEADRACE_ROLLED
      for (const u32 i : unit.indices(count)) {
        const u32 at = first + i;
        store_after_fence(words + (at & u32(capacity() - 1)),
                          pack(message, i, stamp_of(lap + (at >> view_.depth))));
      }
    } else {
      static_assert(unit.size() == 1);
      for (u64 at = state.at.position; at != state.at.position + count; at += row_words) {
        send_row(word(at), message, stamp(at));
        message += row_payload;
      }
    }
    state.at.position += count;
    state.pending.sent += count;
  }

  HEADRACE_FN static u64 room(const WriterState& state) {
    return state.room_until - state.at.position;
  }

  // Acquires the emptied words from the host's release.
  template <class Unit>
  HEADRACE_FN void ask_for_room(Unit unit, WriterState& state) const {
    const u64 read = unit.rank() == 0 ? load_acquire<Scope::system>(released()) : 0;
    state.room_until = unit.broadcast(read) + capacity();
  }

  const RingView& view_;
  u32 team_;
};

}  // namespace headrace::detail
