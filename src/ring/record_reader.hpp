// The host's reading end of a ring, or of a role's queues.
#pragma once

#include <headrace/detail/engine/role_layout.hpp>
#include <memory>
#include <span>

#include "ring/ring_layout.hpp"

namespace headrace::detail {

struct ReceivedRecord {
  Header header;
  u32 flags;  // markers are returned too
  u64 omitted;
  std::span<const u8> values;
};

// For one thread at a time.
class RecordReader {
 public:
  virtual ~RecordReader() = default;

  // Reads what has arrived, and never waits. Returns the next record once it is whole; that stays
  // valid until the next call. None follows an end marker. Throws `Error` if a huge result finds no
  // memory.
  virtual const ReceivedRecord* poll() = 0;

  // Asks that each record stay valid, in its slot, until it is given back. False if they lie in no
  // slots that can be kept.
  virtual bool lend() { return false; }
  // Releases the first `count` lent records.
  virtual void give_back(u64 /*count*/) {}

  // Releases all lent records but the last, and lends no more.
  virtual void stop_lending() {}

  // Any thread may ask whether a writer has filled its queue, and for a count that rises as the
  // queues are read.
  virtual bool has_full_queue() const { return false; }
  virtual u64 words_read() const { return 0; }

  // The records that `latest` has passed over.
  virtual u64 skipped() const { return 0; }
};

std::unique_ptr<RecordReader> make_slot_reader(const RingView& view, u64 start);

// A result of more than `usual_bytes` may make `poll` allocate.
std::unique_ptr<RecordReader> make_queue_reader(const RingSpec& spec, const RingView& view,
                                                u64 start, u64 usual_bytes);

}  // namespace headrace::detail
