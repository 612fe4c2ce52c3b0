// The reading end of a ring, for one team or for the host. The protocol is in ring.hpp. Only
// `await` waits.
#pragma once

#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/ring/ring.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

// What a reader carries from one lease to the next.
struct InletPlace {
  Cursor at;
  u64 skipped;       // records that `latest` passed over, or that a join found no partner for
  u64 held_through;  // under a delay: the sequence number after the last record taken in
  u32 picked;        // under `latest`: `at` names a slot that the writer leaves alone
  u32 after_loss;    // and records before it were passed over
  u32 failure;       // under a delay: the marker, once a stage before it has failed
};

// The values of the record in `slot`, whose heads have been unpacked at `message`.
HEADRACE_FN const u8* values_in(const RingView& ring, u32 kind, const u8* message, u32 slot) {
  if ((kind & EndKind::indirect) != 0) return *reinterpret_cast<u8* const*>(message + sizeof(Head));
  if ((kind & EndKind::bulk) != 0) return ring.body(slot);
  return message + ring.values_at(kind);
}

class Inlet {
 public:
  // `kind` is the ring's, which a GPU knows at compile time.
  HEADRACE_FN Inlet(const RingView& ring, u32 kind, InletPlace& place)
      : ring_(ring), kind_(kind), place_(place) {}

  // True if the next record is there. Its `Head` is then at `message`, with any stamped values
  // behind it.
  template <class Unit>
  HEADRACE_FN bool look(Unit unit, u32 lane, u8* message) const {
    if (is(EndKind::latest) && place_.picked == 0 && !pick(unit)) return false;
    // Acquires the body from the fence in `Outlet::publish`.
    if (!receive(unit, heads(place_.at.slot, lane), words(), stamp_of(place_.at.lap), message,
                 is(EndKind::bulk))) {
      return false;
    }
    if (has_stamped_bodies(kind_)) {
      if (!unit.all(gleaner(message).glean(unit))) return false;
      unit.sync();
    }
    complete_flags(unit, message);
    return true;
  }

  // The same, until the record is there. False if the lease ends first.
  template <class Unit>
  HEADRACE_FN bool await(Unit unit, Watch<Unit>& watch, u32 lane, u8* message) const {
#ifdef __CUDA_ARCH__
    if (is(EndKind::narrow) && !is(EndKind::latest))
      return await_narrow(unit, watch, lane, message);
#endif
    return watch.until([&] { return look(unit, lane, message); });
  }

  // Whether the writer has begun on the next record's head. Nothing is read on the strength of it.
  template <class Unit>
  HEADRACE_FN bool has_next(Unit unit, u32 lane) const {
    Cursor next = place_.at;
    next.advance(1, ring_.depth);
    return unit.any(unit.rank() == 0 &&
                    bears(load_relaxed<Scope::system>(heads(next.slot, lane)), stamp_of(next.lap)));
  }

  // Moves on by `step` records. The unit has met at a barrier since it last read this one.
  template <class Unit>
  HEADRACE_FN void release(Unit unit, u32 team, u32 step) const {
    if (is(EndKind::latest)) {
      place_.picked = 0;
      ++place_.at.position;
    } else {
      place_.at.advance(step, ring_.depth);
      announce(unit, team, place_.at.position);
    }
  }

  // Never holds the writer up again.
  template <class Unit>
  HEADRACE_FN void abandon(Unit unit, u32 team) const {
    if (!is(EndKind::latest)) announce(unit, team, u64{1} << 63);
  }

 private:
  HEADRACE_FN bool is(u32 bit) const { return (kind_ & bit) != 0; }
  HEADRACE_FN u32 words() const { return message_words(kind_, ring_.head_words, ring_.lanes); }

  HEADRACE_FN const u64* heads(u32 slot, u32 lane) const {
    return ring_.slot_heads(slot) + (ring_.copies > 1 ? lane * ring_.copy_words : 0);
  }

  HEADRACE_FN Gleaner gleaner(u8* message) const {
    return {reinterpret_cast<const u64*>(ring_.body(place_.at.slot)), ring_.stamped_words(),
            stamp_of(place_.at.lap), message + ring_.values_at(kind_)};
  }

#ifdef __CUDA_ARCH__
  // Every instruction between two polls delays half of all records, so this loop only looks.
  template <class Unit>
  HEADRACE_FN bool await_narrow(Unit unit, Watch<Unit>& watch, u32 lane, u8* message) const {
    const u32 count = words();
    const u64* own = heads(place_.at.slot, lane) + unit.rank();
    asm volatile("" : "+l"(own));  // keeps the address from being worked out anew each time
    const u64 stamp = stamp_of(place_.at.lap);
    const auto load = [&] {
      return load_word(own - unit.rank(), unit.rank(), count, stamp, is(EndKind::bulk));
    };
    Gleaner body = gleaner(message);
    // Many readers leave a body alone until the first part's head shows.
    bool begun = !has_stamped_bodies(kind_) || ring_.readers == 1;
    bool lacks_flags = true;
    const bool arrived = watch.until([&] {
      if (!begun) begun = unit.any(unit.rank() < count && bears(load(), stamp));
      if (!begun) return false;
      // Parts come from close by, so a warp looks several times between two barriers.
      u64 word = 0;
      bool whole = false;
      HEADRACE_ROLLED
      for (u32 looks = is(EndKind::parts) && !is(EndKind::remote) ? 8 : 1;;) {
        word = load();
        whole = !has_stamped_bodies(kind_) || body.glean(unit);
        whole &= bears(word, stamp);
        if (--looks == 0 || !unit.squad().any(!whole)) break;
      }
      constexpr bool is_warp = is_same<Unit, decltype(unit.squad())>;
      if (is_warp && unit.any(!whole)) return false;
      unpack(message, unit.rank(), count, word);
      if (is(EndKind::parts) &&
          unit.sync_all(all_of(whole, unit.rank() < row_words || u32(word) == 0))) {
        lacks_flags = false;
        return true;
      }
      if (!is_warp) return unit.sync_all(whole);
      return unit.sync(), true;
    });
    if (arrived && lacks_flags) complete_flags(unit, message);
    return arrived;
  }
#endif

  template <class Unit>
  HEADRACE_FN void announce(Unit unit, u32 team, u64 position) const {
    HEADRACE_ROLLED
    for (const u32 echo : unit.indices(ring_.echoes)) {
      store_after_reads(&ring_.released[echo * ring_.readers + team].value, position);
    }
  }

  // Naming a pair and reading its place are in order with the writer's choice of a pair, so the
  // writer has either seen the name or finished the slot.
  template <class Unit>
  HEADRACE_FN bool pick(Unit unit) const {
    Cursor choice{0, Latest::slots, 0};
    if (unit.rank() == 0) {
      const u64 newest = load_in_order(&ring_.latest->newest.value);
      if (newest >> 2 > place_.at.position) {
        store_in_order(&ring_.released->value, newest & 1);
        const u64 pair = load_in_order(&ring_.latest->pairs[newest & 1].value);
        choice = {(pair >> 1) - 1, u32(2 * (newest & 1) + (pair & 1)), 0};
      } else if ((newest & Latest::ended) != 0) {
        choice = {place_.at.position, Latest::end_slot, 0};
      }
    }
    choice = unit.broadcast(choice);
    if (choice.slot == Latest::slots) return false;
    place_.skipped += choice.position - place_.at.position;
    place_.after_loss = choice.position != place_.at.position;
    place_.at = choice;
    place_.picked = 1;
    return true;
  }

  // Gathers the flags of all lanes, and of the ring itself, in the first head.
  template <class Unit>
  HEADRACE_FN void complete_flags(Unit unit, u8* message) const {
    if (!is(EndKind::pieces | EndKind::parts | EndKind::latest)) return;
    u32* flags = &reinterpret_cast<Head*>(message)->frame.flags;
    u32 all = 0;
    if (is(EndKind::parts)) {
      HEADRACE_ROLLED
      for (const u32 word : unit.indices(ring_.lanes - 1)) {
        const u8* bytes = message + row_payload + word * word_payload;
        all |= bytes[0] | u32{bytes[1]} << 8 | u32{bytes[2]} << 16 | u32{bytes[3]} << 24;
      }
      if (!unit.any(all != 0)) return;
      all |= *flags;
    } else {
      if (place_.after_loss != 0) all = RecordFlag::after_loss;
      HEADRACE_ROLLED
      for (const u32 lane : unit.indices(ring_.lanes)) {
        all |= flags[lane * row_payload / sizeof(u32)];
      }
    }
    all = unit.reduce(all, BitOr{});
    unit.sync();
    if (unit.rank() == 0) *flags = all;
    unit.sync();
  }

  const RingView& ring_;
  u32 kind_;
  InletPlace& place_;
};

}  // namespace headrace::detail
