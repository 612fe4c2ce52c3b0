// The bytes that processes exchange, which docs/internals/formats.md lists. Numbers are
// little-endian. Any change is a new version.
#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <string>

#include "run/link_interface.hpp"

namespace headrace::detail::net {

inline constexpr u32 wire_version = 2;

// A process's description of itself, which it sends to a peer that has proved the key.
struct PeerCard {
  u32 process = 0;
  Fingerprint fingerprint;  // what both must agree on about the pipeline
  std::string address;      // of its UCX worker
};

enum class Kind : u8 {
  heartbeat = 0,
  announcement = 1,  // the data describe a stream
  ready = 2,         // the sender's stages wait for their first record
  batch = 3,         // from `index` on: each record's head, then its values
  record = 4,        // number `index`: its head follows the envelope, and the data are its values
  end = 5,           // after `index` records; the flag says that the run has failed
  progress = 6,      // `index` records may be sent; the flag says that the stream is done with
  stop = 7,          // the user has stopped the run
  failure = 8,       // the data are a line that says why the run fails
  bye = 9,
  bye_ack = 10,
  // These four are about the change of parameters that its proposer numbers `index`. See
  // transport/ucx/parameter_changes.hpp.
  proposal = 11,  // the data are a timeout and the settings
  vote = 12,      // with a flag, the data say why not; `answered` is an old version that is in use
  decision = 13,  // the flag says yes; `answered` is the greatest of the votes'
  applied = 14,   // `answered` is the new version
};

// The header of every active message. Its counts cover only the records between its sender and its
// receiver.
struct Envelope {
  Kind kind = Kind::heartbeat;
  u8 from = 0;
  u16 link_stream = 0;
  u32 flag = 0;
  u64 index = 0;
  u64 answered = 0;  // in `progress`: the records that no process has any more work with
};

// A record's head, as it travels between processes.
struct WireHead {
  u64 sequence;
  u64 time_ns;  // since 1970, by the sender's clock
  u64 tag;
  u32 count;
  u32 omitted;
  u32 flags;
  u32 version;  // its low half
};

static_assert(sizeof(Envelope) == 24 && sizeof(WireHead) == 40 &&
              std::endian::native == std::endian::little);
static_assert(Marker::absent == 1U << 29 && Marker::given_up == 1U << 28);

// Up to this size, copying a record into a batch costs less than the messages of a rendezvous.
inline constexpr u64 max_batch_bytes = 65'000;
inline constexpr u64 max_failure_bytes = 1000;

// Thrown for a message that breaks the protocol. Its text completes "the process sent".
struct Violation {
  const char* what;
};

inline void require(bool holds, const char* what) {
  if (!holds) throw Violation{what};
}

template <class T>
std::span<const u8> bytes_of(const T& fields) {
  return {reinterpret_cast<const u8*>(&fields), sizeof fields};
}

inline std::span<const u8> take_bytes(std::span<const u8>& bytes, u64 count) {
  require(count <= bytes.size(), "a message that is cut short");
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

template <class T>
T take(std::span<const u8>& bytes) {
  T fields{};
  std::memcpy(&fields, take_bytes(bytes, sizeof fields).data(), sizeof fields);
  return fields;
}

std::string encoded(const Announcement& announcement);
std::string encoded(const PeerCard& card);
// Both throw `Violation`.
Announcement announcement_in(std::span<const u8> bytes);
PeerCard card_in(std::string_view bytes);

// A line of text from another process, with unprintable bytes replaced. Throws `Violation`.
std::string line_in(std::span<const u8> bytes);

// The Unix time at which this process's timestamps are 0. It never changes, so a timestamp that
// comes back is as it left.
u64 epoch_ns();

}  // namespace headrace::detail::net
