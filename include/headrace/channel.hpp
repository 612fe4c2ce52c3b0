// Channels and doorbells: plain views of what a `Resident` owns. Pass them to a kernel by value.
#pragma once

#include <headrace/detail/engine/user_kernel/launch_state.hpp>
#include <headrace/detail/ring/ring_reader.hpp>
#include <headrace/detail/ring/ring_writer.hpp>
#include <headrace/status.hpp>
#include <type_traits>

namespace headrace {

enum class Direction : u8 { to_grid, to_host, between_blocks };

namespace detail {

class HostEnd;

// What a block's end carries from one call to the next.
struct ChannelEndState {
  Cursor at;
  u64 room_until;  // for a writer
  u64 owner;       // the launch << 32 | the block
};

// One of the engine's rings; see detail/ring/ring.hpp.
struct ChannelRing {
  RingView ring;
  // These two lie in the grid's memory. Each is null where that end is the host's.
  ChannelEndState* readers;
  ChannelEndState* writer;
  HostEnd* host;
};

}  // namespace detail

// Carries values in order, from one block or host thread to one other.
template <class T>
struct Channel {
  static_assert(
      std::is_trivially_copyable_v<T> && sizeof(T) <= detail::max_value_bytes,
      "a channel carries plain values of up to 224 bytes; send the place of a larger one");
  detail::ChannelRing channel_ring;
};

// The host rings it, and each of a grid's blocks receives the ring and answers.
struct Doorbell {
  detail::ChannelRing channel_ring;
};

template <class T>
struct Received {
  Status status;
  T value;

  HEADRACE_FN explicit operator bool() const { return status == Status::ok; }
};

}  // namespace headrace
