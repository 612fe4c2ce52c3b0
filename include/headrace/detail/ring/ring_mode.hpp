// The kinds of ring, and how one reader or writer uses its ring. ring.hpp has their protocol.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

// How a ring carries a record's values.
enum class RingKind : u8 {
  in_head,            // stamped, behind the record's header
  stamped_parts,      // in a stamped body, of which each lane writes a part
  queue,              // in no slot, but in the queues of result_queue.hpp
  body,               // in the slot's body
  pieces,             // in the body, as a piece for each of the writer's ranges
  parts,              // in the body, of which each lane writes a part
  user_buffers,       // in the user's memory, whose address is in the head
  untrusted_buffers,  // the same, but another process may change them while they are read
  channel             // as one stamped value with no header, for a user's own kernel
};

enum class WhenFull : u8 {
  wait,
  drop,        // the writer gives up a record that finds no room
  keep_latest  // the writer never waits, and the reader takes the newest record
};

// Which of its ring's records a stage's input brings.
enum class InputUse : u8 {
  joined,   // the one with the same sequence number as the other joined inputs'
  delayed,  // the one before that
  held      // the newest
};

// A GPU's code is compiled for each end's mode, so there these tests cost nothing.
struct alignas(4) RingMode {
  RingKind kind = RingKind::in_head;
  WhenFull when_full = WhenFull::wait;

  // The members below differ between the ends of one ring.
  InputUse use = InputUse::joined;
  u8 port : 4 = 0;                   // the stage's output that a writer sends
  bool is_remote : 1 = false;        // this end is on a GPU, and the heads are not in its memory
  bool has_remote_body : 1 = false;  // the same for the values
  bool is_narrow : 1 = false;        // the warp or block has a thread for each word of the heads
  bool skips_fence : 1 = false;      // for a head with no values, and a channel's `send_relaxed`

  // Whether a head is released after other data, which the reader acquires with it. For a channel,
  // that is whatever the sender has written before.
  HEADRACE_FN constexpr bool has_body() const { return kind >= RingKind::body; }
  HEADRACE_FN constexpr bool has_stamped_body() const { return kind == RingKind::stamped_parts; }
  HEADRACE_FN constexpr bool in_pieces() const { return kind == RingKind::pieces; }
  HEADRACE_FN constexpr bool in_parts() const {
    return kind == RingKind::parts || has_stamped_body();
  }
  HEADRACE_FN constexpr bool is_queue() const { return kind == RingKind::queue; }
  HEADRACE_FN constexpr bool is_channel() const { return kind == RingKind::channel; }
  HEADRACE_FN constexpr bool is_untrusted() const { return kind == RingKind::untrusted_buffers; }
  HEADRACE_FN constexpr bool is_indirect() const {
    return kind == RingKind::user_buffers || is_untrusted();
  }
  HEADRACE_FN constexpr bool is_joined() const { return use == InputUse::joined; }
  HEADRACE_FN constexpr bool is_delayed() const { return use == InputUse::delayed; }
  HEADRACE_FN constexpr bool is_held() const { return use == InputUse::held; }
  HEADRACE_FN constexpr bool drops() const { return when_full == WhenFull::drop; }
  HEADRACE_FN constexpr bool keeps_latest() const { return when_full == WhenFull::keep_latest; }
};

}  // namespace headrace::detail
