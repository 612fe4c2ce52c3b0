// Puts records together from numbered packets. It knows no socket, clock or run, and trusts nothing
// in a packet. docs/reference/udp.md gives its rules.
#pragma once

#include <headrace/counters.hpp>
#include <span>
#include <vector>

#include "transport/udp/packet_layout.hpp"

namespace headrace::detail::udp {

// One packet of a batch. The bytes after its header go to `place`, as many as fit, and leave a hole
// in `buffer`.
struct Packet {
  u8* buffer = nullptr;  // of `max_packet_bytes`
  std::span<u8> place = {};
  u32 size = 0;
  bool is_from_stranger = false;
};

// Where records are put together, and where they go then.
class RecordSlots {
 public:
  virtual ~RecordSlots() = default;

  // A free slot, which is the caller's until it delivers it. Null if the ring is full.
  virtual u8* claim() = 0;
  // `tag` is the number of the record's first packet.
  virtual void deliver(u8* slot, u64 tag, bool is_complete) = 0;
  virtual void lose(u64 records) = 0;
  virtual void log(const std::string& line) = 0;
};

class Reassembler {
 public:
  // A packet this near to the expected one is believed without a second.
  static constexpr i64 trusted_leap = 16;
  // How many packets may overtake another.
  static constexpr i64 reorder = 32;

  // `layout` is from `for_records`, and `depth` is at least 2.
  Reassembler(const PacketLayout& layout, u32 depth, Duration timeout, RecordSlots& slots);

  // Gives each packet the place where it belongs if all come in order, so that none is copied. The
  // places hold until the next call of any kind.
  void aim(std::span<Packet> batch);
  void take(std::span<Packet> batch, Clock::time_point now);
  // Stops waiting for each record whose last packet is `timeout` old, and for those before it.
  void expire(Clock::time_point now);
  // Stops waiting for anything.
  void finish();

  const PacketCounters& counters() const { return counters_; }

 private:
  struct OpenRecord {
    u8* slot = nullptr;  // null if there was no room at its first packet
    i64 packets = 0;
    Clock::time_point last_arrival = {};
  };

  // A packet's samples, with its number.
  struct Piece {
    u64 number;
    std::span<const u8> samples;
  };

  u8* spare(u64 position);
  void take(Piece piece);
  void take_stray(Piece piece);
  bool count_if_old(u64 number);
  void note_misfit(u64 number);
  void follow(Piece first, Piece second);
  void dismiss_stray();
  void start(Piece first);
  void put(Piece piece);
  void close_until(i64 record);
  void close_oldest();
  void forget(i64 first, i64 count);
  void reject_size(u64 bytes);

  // Signed, and the shorter way round the counter.
  i64 distance(u64 from, u64 to) const;
  i64 index_of(u64 number) const { return next_ + distance(base_ + u64(next_), number); }
  u64 count_of(u64 number) const {
    return (number - layout_.first_packet) & layout_.sequence.mask();
  }
  u64 bytes_of(i64 part) const {
    return std::min(payload_, layout_.record_bytes - part * payload_);
  }
  // A record's last packet may be short, or padded.
  bool fits(i64 part, u64 bytes) const { return bytes == payload_ || bytes == bytes_of(part); }
  bool is_new_size(u64 bytes) const { return !is_payload_settled_ && bytes != payload_; }
  OpenRecord& open(i64 record) { return open_[u64(record) % open_.size()]; }
  auto has_arrived(i64 index) { return arrived_[u64(index) & (arrived_.size() - 1)]; }

  PacketLayout layout_;
  u32 depth_;
  Duration timeout_;
  RecordSlots& slots_;
  PacketCounters counters_;

  u64 payload_;
  bool is_payload_settled_;  // by the user, or by a complete record
  i64 parts_ = 1;            // packets in a record

  // A packet's index counts from the first record since the last start, and never wraps.
  u64 base_ = 0;                  // the number of index 0
  i64 next_ = 0;                  // no index from here on has arrived
  i64 oldest_ = 0;                // the first record that is still open
  std::vector<OpenRecord> open_;  // empty before the first packet
  std::vector<bool> arrived_;     // by index, for the open records and some way before them

  std::vector<u8*> spare_;  // claimed slots, in the order in which records are to take them

  Clock::time_point now_;
  Clock::time_point last_arrival_;
  bool is_silent_ = false;

  // A packet that fits nowhere is kept until the next shows whether the stream has moved there.
  std::optional<Piece> stray_;
  std::vector<u8> stray_samples_;
  i64 old_in_a_row_ = 0;
  std::vector<u64> misfits_;  // the numbers that have made no sense since the last that did
  bool has_logged_misfits_ = false;
  bool has_logged_size_ = false;
  u32 starts_ = 0;
};

}  // namespace headrace::detail::udp
