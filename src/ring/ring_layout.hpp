// Where the parts of a ring lie. The protocols are in detail/ring/ring.hpp and
// detail/ring/result_queue.hpp.
#pragma once

#include <headrace/detail/ring/ring.hpp>
#include <vector>

#include "base/memory.hpp"

namespace headrace::detail {

// What the planner asks of a ring. An end is remote if it is on a GPU and the ring in host memory.
struct RingSpec {
  struct Reader {
    u32 lanes;
    u32 teams;
    bool is_remote;
    bool has_copies;  // of the heads, one for each lane
  };

  RingMode mode;
  u32 gpu = 0;       // in whose memory its heads and its readers' positions lie; 0 for the host's
  u32 body_gpu = 0;  // the same for its bodies
  u32 depth = 0;
  u32 size = 0;
  u32 element_bytes = 0;
  u32 pieces = 0;
  u32 piece_size = 0;
  u32 planes = 1;
  u32 items = 1;        // that a writer in parts shares out
  u32 sent_ranges = 0;  // that a record may bring
  u32 range_lanes = 1;  // that they are dealt to
  u32 writer_lanes = 1;
  u32 writer_teams = 1;
  bool writer_is_remote = false;
  std::vector<Reader> readers;

  bool on_gpu() const { return gpu != 0; }
  // Whether the host has the heads, and cannot touch the values.
  bool lies_apart() const { return body_gpu != gpu; }
  u32 head_words() const;
  // Whether a record is one head, of the length that any end can take.
  bool is_small() const {
    return !mode.has_body() && !mode.in_parts() && head_words() <= max_head_words;
  }
  // The size of a slot that has one copy of its head.
  u64 slot_bytes() const;
};

class RingLayout {
 public:
  // `body_allocator` may be `allocator` itself.
  RingLayout(const RingSpec& spec, BumpAllocator& allocator, BumpAllocator& body_allocator);

  // The views' modes are the ring's own: the members that differ between ends are not set.
  const RingView& writer() const { return writer_; }
  const RingView& reader(u32 number) const { return readers_[number]; }
  u64 bytes() const { return bytes_; }

 private:
  RingView writer_{};
  std::vector<RingView> readers_;
  u64 bytes_;
};

// Where a replica starts in a ring. Positions and laps both count from `start`, so that a run can
// begin just below the wrap of either.
inline Cursor first_cursor(u64 start, u32 replica) {
  return {start + replica, replica, u32(start)};
}
// The same in a queue, which is read in whole rows.
inline u64 first_word(u64 start) { return start / row_words * row_words; }

}  // namespace headrace::detail
