// The stages that the planner inserts into a connection. They read a body in place, and are called
// for absent records too.
#pragma once

#include <headrace/detail/engine/stage_call.hpp>
#include <headrace/detail/team/copy.hpp>

namespace headrace::detail {

// Feeds a ring that drops or keeps the latest, so that the upstream writer does neither the copying
// nor the polling for room.
struct Relay {
  u32 element_bytes;

  template <class Team>
  HEADRACE_FN void serve(Team team, Call& call, const StageHeader& /*stage_header*/) const {
    const Input in = call.in[0];
    call.emits = call.feeds_join || (call.flags & Marker::absent) == 0;
    call.out[0] = {};
    call.out[0].allocate(call.scratch, in.count, element_bytes);
    copy_record(team, call.out[0].values, in.values, u64{in.count} * element_bytes);
  }
};

// Cuts a stream into windows. Record n holds the samples from n * size, so window w always covers
// those from w * hop, whatever was lost. A window that lacks samples is absent, or left out if its
// last sample was lost. A call consumes samples up to the end of one window; the kept array holds
// the newest, each at its position modulo the window's length.
struct Rewindow {
  struct State {
    u64 consumed;       // the position after the last sample consumed
    u64 whole_from;     // no sample is missing from here on
    u64 window;         // the next window's number
    u64 emitted;        // the position after the last window
    u64 flagged_until;  // the position after the last record that had flags
    u32 flags;          // of the records that a later window may still have samples of
  };

  u64 first_sequence;
  u32 size;
  u32 length;
  u32 hop;
  u32 element_bytes;

  template <class Team>
  HEADRACE_FN void serve(Team team, Call& call, const StageHeader& stage_header) const {
    auto* stored = reinterpret_cast<State*>(call.state + stage_header.state_at);
    u8* kept = call.state + stage_header.kept_at;
    State state = *stored;
    const u64 begin = (call.sequence - first_sequence) * size;
    const bool absent = (call.flags & Marker::absent) != 0;
    if (state.consumed < begin) {
      state.consumed = state.whole_from = state.emitted = begin;
      const u64 window = begin < length ? 0 : (begin - length) / hop + 1;
      const bool must_mark_gap = call.feeds_join && window > state.window;
      state.window = window;
      if (must_mark_gap) return emit_gap_marker(team, call, state, *stored);
    }
    if (state.consumed == begin) take_flags(state, call.flags & ~Marker::absent, begin + size);
    if (absent) state.whole_from = begin + size;

    const u64 window_end = state.window * hop + length;
    const auto count = u32(lesser(begin + size, window_end) - state.consumed);
    if (!absent) {
      const u8* from = call.in[0].values + bytes(state.consumed - begin);
      const u32 at = state.consumed % length;
      const u32 before_wrap = lesser(count, length - at);
      copy_bytes(team, kept + bytes(at), from, bytes(before_wrap));
      copy_bytes(team, kept, from + bytes(before_wrap), bytes(count - before_wrap));
    }
    state.consumed += count;
    team.sync();

    call.repeats = state.consumed < begin + size;
    call.emits = state.consumed == window_end;
    call.flags = Marker::absent;
    if (call.emits) emit(team, call, state, kept);
    call.remainder = state.consumed - state.emitted;
    if (team.rank() == 0) *stored = state;
  }

 private:
  HEADRACE_FN u64 bytes(u64 count) const { return count * element_bytes; }

  HEADRACE_FN void take_flags(State& state, u32 flags, u64 record_end) const {
    forget_old_flags(state, state.window * hop);
    state.flags |= flags;
    if ((flags & ~RecordFlag::after_loss) != 0) state.flagged_until = record_end;
  }

  // A record's flags reach every window that has samples of it. A loss is told once.
  HEADRACE_FN static void forget_old_flags(State& state, u64 window_start) {
    if (window_start >= state.flagged_until) state.flags &= RecordFlag::after_loss;
  }

  // Sends an absent marker for the lost windows. A join would otherwise hold its other inputs up
  // until the next whole window.
  template <class Team>
  HEADRACE_FN static void emit_gap_marker(Team team, Call& call, const State& state,
                                          State& stored) {
    team.sync();
    call.sequence = state.window - 1;
    call.flags = Marker::absent;
    call.repeats = true;
    if (team.rank() == 0) stored = state;
  }

  template <class Team>
  HEADRACE_FN void emit(Team team, Call& call, State& state, const u8* kept) const {
    call.sequence = state.window++;
    state.emitted = state.consumed;
    if (state.consumed - length < state.whole_from) return;
    forget_old_flags(state, state.consumed - length);
    call.flags = state.flags;
    state.flags &= ~RecordFlag::after_loss;
    OutputView& out = call.out[0] = {};
    out.allocate(call.scratch, length, element_bytes);
    const u32 oldest = state.consumed % length;
    copy_bytes(team, out.values, kept + bytes(oldest), bytes(length - oldest));
    copy_bytes(team, out.values + bytes(length - oldest), kept, bytes(oldest));
  }
};

// Copies a record into the GPU's memory, for lanes that read the same parts of it, or out of a
// user's buffer, for a sink.
struct Copy {
  static u32 output_full_scale(u32 input) { return input; }

  template <class T>
  HEADRACE_FN T map(T element) const {
    return element;
  }
};

// The same, but the engine flags its saturated and NaN samples, for a node that cannot look at
// them.
struct FlagSamples {
  template <class T>
  HEADRACE_FN T map(T element) const {
    return element;
  }
};

}  // namespace headrace::detail
