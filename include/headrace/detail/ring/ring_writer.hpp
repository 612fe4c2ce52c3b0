// The writing end of a ring, for one team or for the host. The protocol is in ring.hpp. No call
// waits.
#pragma once

#include <headrace/detail/ring/ring.hpp>

namespace headrace::detail {

// A message on its way into a queue. It lies this far into the unit's shared memory, or the team's
// scratch.
struct Parcel {
  u64 offset;
  u64 words;
  u64 sent;
  bool near;
};

// What a writer carries from one lease to the next. In a queue, positions count words.
struct OutletPlace {
  Cursor at;
  u64 room_until;   // the first position that is not known to be free
  u32 pair_places;  // under `latest`: a bit for each pair, for the place of its newest record
  Parcel parcel;
};

class Outlet {
 public:
  // `kind` is the ring's, which a GPU knows at compile time.
  HEADRACE_FN Outlet(const RingView& ring, u32 kind, OutletPlace& place)
      : ring_(ring), kind_(kind), place_(place) {}

  // Whether the slot at the cursor may be written.
  template <class Unit>
  HEADRACE_FN bool has_room(Unit unit, u32 team) const {
    if (place_.at.position < place_.room_until) return true;
    if (is(EndKind::latest)) {
      const u32 pair = 1 - unit.broadcast(unit.rank() == 0 ? reading() : 0);
      place_.at.slot = 2 * pair + 1 - (place_.pair_places >> pair & 1);
      place_.room_until = place_.at.position + 1;
      return true;
    }
    const LoneWord* released = ring_.released + (ring_.echoes > 1 ? team * ring_.readers : 0);
    u32 room = ring_.depth;
    HEADRACE_ROLLED
    for (const u32 reader : unit.indices(ring_.readers)) {
      // Acquires the slots from the reader's `store_after_reads`.
      const u64 until = load_acquire<Scope::system>(&released[reader].value) + ring_.depth;
      room = u32(lesser<u64>(room, until - lesser(until, place_.at.position)));
    }
    room = unit.min(room);
    unit.sync();
    place_.room_until = place_.at.position + room;
    return room > 0;
  }

  // Sends the `Head` at `message`, with any values that ride along behind it. The unit has met at a
  // barrier since they, and the body, were written.
  template <class Unit>
  HEADRACE_FN void publish(Unit unit, u32 lane, const u8* message, bool ends) const {
    if (is(EndKind::bulk) && (is(EndKind::bare) || unit.rank() < row_words)) {
      fence(is(EndKind::remote) ? Scope::system : Scope::gpu);
    }
    u64* words = ring_.slot_heads(is(EndKind::latest) && ends ? Latest::end_slot : place_.at.slot);
    if (is(EndKind::pieces)) words += lane * row_words;
    const u64 stamp = stamp_of(place_.at.lap);
    if (is(EndKind::parts) && lane != 0) {
      const u64 word = reinterpret_cast<const Head*>(message)->frame.flags | stamp;
      for (const u32 copy : unit.indices(gpu_code ? 1 : ring_.copies)) {
        store_after_fence(words + copy * ring_.copy_words + row_words + lane - 1, word);
      }
      return;
    }
    if (gpu_code && is(EndKind::narrow)) {
      const u64 word = pack(message, lesser(unit.rank(), ring_.head_words - 1), stamp);
      if (unit.rank() < ring_.head_words) store_after_fence(words + unit.rank(), word);
    }
    // Only the host's rings have copies. A marker's message ends with its head.
    const bool marks = !is(EndKind::bare) &&
                       (reinterpret_cast<const Head*>(message)->frame.flags & Marker::any) != 0;
    const u32 copies = gpu_code ? u32{!is(EndKind::narrow)} : ring_.copies;
    for (u32 copy = 0; copy < copies; ++copy, words += ring_.copy_words) {
      if (marks) [[unlikely]] {
        HEADRACE_ROLLED
        for (const u32 i : unit.indices(ring_.head_words)) {
          store_after_fence(words + i, pack(message, i % row_words, stamp));
        }
      } else {
        send_words(unit, words, message, ring_.head_words, stamp);
      }
    }
    if (is(EndKind::latest)) announce(unit, ends);
  }

  HEADRACE_FN void advance(u32 step) const {
    if (is(EndKind::latest)) {
      ++place_.at.position;
    } else {
      place_.at.advance(step, ring_.depth);
    }
  }

 private:
  HEADRACE_FN bool is(u32 bit) const { return (kind_ & bit) != 0; }
  HEADRACE_FN u32 reading() const { return u32(load_in_order(&ring_.released->value) & 1); }

  // The reader must see the slot before its place, and the place before its pair.
  template <class Unit>
  HEADRACE_FN void announce(Unit unit, bool ends) const {
    Latest& latest = *ring_.latest;
    const u32 pair = place_.at.slot / 2;
    unit.sync();
    if (ends) {
      if (unit.rank() != 0) return;
      store_in_order(&latest.newest.value, load_in_order(&latest.newest.value) | Latest::ended);
      return;
    }
    place_.pair_places ^= 1U << pair;
    if (unit.rank() != 0) return;
    store_in_order(&latest.pairs[pair].value, (place_.at.position + 1) << 1 | place_.at.slot % 2);
    store_in_order(&latest.newest.value, (place_.at.position + 1) << 2 | pair);
  }

  const RingView& ring_;
  u32 kind_;
  OutletPlace& place_;
};

}  // namespace headrace::detail
