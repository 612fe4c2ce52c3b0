// The reading end of a ring, for one team or for the host. The protocol is in ring.hpp. Only
// `await` waits.
#pragma once

#include <headrace/detail/ring/ring.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

// What a reader carries from one lease to the next.
struct ReaderState {
  Cursor at;
  u64 skipped = 0;       // records that `latest` passed over, or that a join found no partner for
  u64 held_through = 0;  // if delayed or held: the sequence number after the last record read
  u32 picked = 0;        // under `latest`: `at` names a slot that the writer leaves alone
  u32 after_loss = 0;    // and records before it were passed over
  u32 flags = 0;  // if held: that record's, and `Marker::end`; if delayed: only `Marker::failure`
};

// The values of the record in `slot`, whose heads have been unpacked at `message`.
HEADRACE_FN const u8* values_in(const RingView& ring, RingMode mode, const u8* message, u32 slot) {
  if (mode.is_indirect()) return *reinterpret_cast<u8* const*>(message + sizeof(Head));
  if (mode.has_body()) return ring.body(slot);
  return message + ring.values_at(mode);
}

class RingReader {
 public:
  // `mode` is the ring's, which a GPU knows at compile time.
  HEADRACE_FN RingReader(const RingView& ring, RingMode mode, ReaderState& state)
      : ring_(ring), mode_(mode), state_(state) {}

  // True if the next record is there. Its `Head` is then at `message`, with any stamped values
  // behind it.
  template <class Unit>
  HEADRACE_FN bool poll(Unit unit, u32 lane, u8* message) const {
    if (mode_.keeps_latest() && state_.picked == 0 && !pick_latest(unit)) return false;
    // Acquires the body from the fence in `RingWriter::publish`.
    if (!receive(unit, heads(state_.at.slot, lane), words(), stamp_of(state_.at.lap), message,
                 mode_.has_body())) {
      return false;
    }
    if (mode_.has_stamped_body()) {
      if (!unit.all(body_reader(message).poll(unit))) return false;
      unit.sync();
    }
    merge_flags(unit, message);
    return true;
  }

  // The same, until the record is there. `wait` is a `LeaseWait`. False if the lease ends first.
  template <class Unit, class Wait>
  HEADRACE_FN bool await(Unit unit, Wait& wait, u32 lane, u8* message) const {
    if constexpr (gpu_code) {
      if (mode_.is_narrow && !mode_.keeps_latest()) return await_narrow(unit, wait, lane, message);
    }
    return wait.until([&] { return poll(unit, lane, message); });
  }

  // Whether the writer has begun on the next record's head. This is only a hint: it acquires no
  // data.
  template <class Unit>
  HEADRACE_FN bool has_next(Unit unit, u32 lane) const {
    Cursor next = state_.at;
    next.advance(1, ring_.depth);
    return unit.any(
        unit.rank() == 0 &&
        has_stamp(load_relaxed<Scope::system>(heads(next.slot, lane)), stamp_of(next.lap)));
  }

  // Moves on by `step` records. The unit has met at a barrier since it last read this one.
  template <class Unit>
  HEADRACE_FN void release(Unit unit, u32 team, u32 step) const {
    if (mode_.keeps_latest()) {
      state_.picked = 0;
      ++state_.at.position;
    } else {
      state_.at.advance(step, ring_.depth);
      store_released(unit, team, state_.at.position);
    }
  }

  // Releases all slots for good, so that this reader never blocks the writer again.
  template <class Unit>
  HEADRACE_FN void abandon(Unit unit, u32 team) const {
    if (!mode_.keeps_latest()) store_released(unit, team, u64{1} << 63);
  }

 private:
  HEADRACE_FN u32 words() const { return message_words(mode_, ring_.head_words, ring_.lanes); }

  HEADRACE_FN const u64* heads(u32 slot, u32 lane) const {
    return ring_.slot_heads(slot) + (ring_.copies > 1 ? lane * ring_.copy_words : 0);
  }

  HEADRACE_FN StampedBodyReader body_reader(u8* message) const {
    return {reinterpret_cast<const u64*>(ring_.body(state_.at.slot)), ring_.stamped_words(),
            body_payload(ring_.element_bytes), stamp_of(state_.at.lap),
            message + ring_.values_at(mode_)};
  }

  // `await` for a GPU unit that has a thread for each word of the heads. Every instruction between
  // two polls delays half of all records, so this loop does nothing but poll.
  template <class Unit, class Wait>
  HEADRACE_FN bool await_narrow(Unit unit, Wait& wait, u32 lane, u8* message) const {
    const u32 count = words();
    const u64* own_word = heads(state_.at.slot, lane) + unit.rank();
    gpu::make_opaque(own_word);  // keeps the address from being worked out anew each time
    const u64 stamp = stamp_of(state_.at.lap);
    const auto load = [&] {
      return load_word(own_word - unit.rank(), unit.rank(), count, stamp, mode_.has_body());
    };
    StampedBodyReader body = body_reader(message);
    // With several readers, none polls the body until the first part's head has arrived.
    bool begun = !mode_.has_stamped_body() || ring_.readers == 1;
    bool needs_flag_merge = true;
    const bool arrived = wait.until([&] {
      if (!begun) begun = unit.any(unit.rank() < count && has_stamp(load(), stamp));
      if (!begun) return false;
      // Parts come from the same GPU, so a warp polls several times between two barriers.
      u64 word = 0;
      bool is_complete = false;
      HEADRACE_ROLLED
      for (u32 polls = mode_.in_parts() && !mode_.is_remote ? 8 : 1;;) {
        word = load();
        is_complete = !mode_.has_stamped_body() || body.poll(unit);
        is_complete &= has_stamp(word, stamp);
        if (--polls == 0 || !unit.warp().any(!is_complete)) break;
      }
      constexpr bool is_warp = is_same<Unit, decltype(unit.warp())>;
      if (is_warp && unit.any(!is_complete)) return false;
      unpack(message, unit.rank(), count, word);
      if (mode_.in_parts() &&
          unit.sync_all(all_of(is_complete, unit.rank() < row_words || u32(word) == 0))) {
        needs_flag_merge = false;
        return true;
      }
      if (!is_warp) return unit.sync_all(is_complete);
      return unit.sync(), true;
    });
    if (arrived && needs_flag_merge) merge_flags(unit, message);
    return arrived;
  }

  template <class Unit>
  HEADRACE_FN void store_released(Unit unit, u32 team, u64 position) const {
    HEADRACE_ROLLED
    for (const u32 copy_number : unit.indices(ring_.released_copies)) {
      store_after_reads(&ring_.released[copy_number * ring_.readers + team].value, position);
    }
  }

  // Chooses the newest record's slot under `latest`. Naming a pair and reading its place are
  // sequentially consistent with the writer's choice of a pair, so the writer has either seen the
  // name or finished the slot. False if there is no new record.
  template <class Unit>
  HEADRACE_FN bool pick_latest(Unit unit) const {
    Cursor choice{0, LatestSlots::slots, 0};
    if (unit.rank() == 0) {
      const u64 newest = load_in_order(&ring_.latest->newest.value);
      if (newest >> 2 > state_.at.position) {
        store_in_order(&ring_.released->value, newest & 1);
        const u64 pair = load_in_order(&ring_.latest->pairs[newest & 1].value);
        choice = {(pair >> 1) - 1, u32(2 * (newest & 1) + (pair & 1)), 0};
      } else if ((newest & LatestSlots::ended) != 0) {
        choice = {state_.at.position, LatestSlots::end_slot, 0};
      }
    }
    choice = unit.broadcast(choice);
    if (choice.slot == LatestSlots::slots) return false;
    state_.skipped += choice.position - state_.at.position;
    state_.after_loss = choice.position != state_.at.position;
    state_.at = {choice.position, choice.slot, state_.at.lap};
    state_.picked = 1;
    return true;
  }

  // Merges the flags of all lanes, and those of the ring itself, into the first head.
  template <class Unit>
  HEADRACE_FN void merge_flags(Unit unit, u8* message) const {
    if (!(mode_.in_pieces() || mode_.in_parts() || mode_.keeps_latest())) return;
    u32* flags = &reinterpret_cast<Head*>(message)->payload.flags;
    u32 all = 0;
    if (mode_.in_parts()) {
      HEADRACE_ROLLED
      for (const u32 word : unit.indices(ring_.lanes - 1)) {
        const u8* bytes = message + row_payload + word * word_payload;
        all |= bytes[0] | u32{bytes[1]} << 8 | u32{bytes[2]} << 16 | u32{bytes[3]} << 24;
      }
      if (!unit.any(all != 0)) return;
      all |= *flags;
    } else {
      if (state_.after_loss != 0) all = RecordFlag::after_loss;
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
  RingMode mode_;
  ReaderState& state_;
};

}  // namespace headrace::detail
