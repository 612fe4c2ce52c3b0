// The writing end of a result queue, which carries results of varying length from a team to the
// host.
//
//   word              lives in      writer       readers
//   the team's queue  host memory   that team    the host
//   released[team]    host memory   the host     that team's first thread
//
// Each team has its own queue of stamped words, so no team waits for another, and the host puts the
// pieces in order. A message is the record's `Header` (only for piece 0), a `Payload`, and the
// values. It may be longer than the queue. `released` counts the words that the host has read. In
// the `RingView`, `heads` points at the queues and `depth` is log2 of their length.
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

  // Sends as much of the pending message as there is room for. True once it is all sent.
  template <class Unit>
  HEADRACE_FN bool send(Unit unit, WriterState& state, const u8* message) const {
    PendingMessage& pending = state.pending;
    while (pending.sent < pending.words) {
      if (room(state) == 0) load_released(unit, state);
      const auto count =
          u32(lesser(pending.words - pending.sent, lesser(room(state), max_words_at_once)));
      if (count == 0) return false;
      write_words(unit, state, message + pending.sent * word_payload, count);
    }
    return true;
  }

  // Sends a new message at once if it is known to fit, as nearly all do.
  template <class Unit>
  HEADRACE_FN void send_if_fits(Unit unit, WriterState& state, const u8* message) const {
    if (state.pending.words <= lesser(room(state), max_words_at_once))
      write_words(unit, state, message, u32(state.pending.words));
  }

  // Reads the host's count between records, so that sending a result seldom has to.
  template <class Unit>
  HEADRACE_FN void refresh_room(Unit unit, WriterState& state) const {
    if (room(state) < capacity() / 2) load_released(unit, state);
  }

 private:
  // Keeps a message's offsets within 32 bits.
  static constexpr u64 max_words_at_once = u64{1} << 28;

  // Words are written and released in whole rows, so `message` is aligned to 8 bytes.
  template <class Unit>
  HEADRACE_FN void write_words([[maybe_unused]] Unit unit, WriterState& state, const u8* message,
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
  HEADRACE_FN void load_released(Unit unit, WriterState& state) const {
    const u64 read = unit.rank() == 0 ? load_acquire<Scope::system>(released()) : 0;
    state.room_until = unit.broadcast(read) + capacity();
  }

  const RingView& view_;
  u32 team_;
};

}  // namespace headrace::detail
