// All the outputs of one team: finds room for them, and sends them.
#pragma once

#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/engine/role_layout.hpp>
#include <headrace/detail/engine/stage_call.hpp>
#include <headrace/detail/ring/result_queue.hpp>
#include <headrace/detail/team/copy.hpp>

namespace headrace::detail {

template <class Form, class Unit>
class Dispatch {
 public:
  using Job = detail::Job<Form::most_inlets, Form::most_outlets>;

  // `near` and `far` are where the unit's shared memory and the team's scratch begin.
  HEADRACE_FN Dispatch(Form form, Unit unit, u32 team, u32 lane, u8* near, u8* far)
      : form_(form), unit_(unit), team_(team), lane_(lane), near_(near), far_(far) {}

  // Shared memory ends with the launch, so it is set aside while a queue has yet to take a result.
  HEADRACE_FN void load(bool sending) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.outlets(); ++i) places_[i] = stored(i);
    if (gpu_code && has_queue() && sending) copy_aligned(unit_, near_, spill(), near_bytes());
    unit_.sync();
  }

  HEADRACE_FN void save(bool sending) const {
    if (gpu_code && has_queue() && sending) copy_aligned(unit_, spill(), near_, near_bytes());
    if (unit_.rank() != 0) return;
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.outlets(); ++i) stored(i) = places_[i];
  }

  // Only a relay drops, and it has one output.
  HEADRACE_FN bool drops() const { return form_.outlets() == 1 && is(0, EndKind::drop); }

  // Whether each ring has a free slot. A queue takes what it can, when it can.
  HEADRACE_FN bool has_room(Job& job) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.outlets(); ++i) {
      if (is(i, EndKind::queue)) continue;
      if (!outlet(i).has_room(unit_, team_)) return false;
      job.out_slots[i] = places_[i].at.slot;
    }
    return true;
  }

  // Puts a head before each output, and fills the bodies. The heads may then be sent.
  template <class Team>
  HEADRACE_FN void pack(Team team, const Job& job, Call& call) {
    u8* blank = call.scratch.template take<u8>(Produced::bytes(0)) + sizeof(Head);
    const bool made = job.action == Job::Action::run && (call.flags & Marker::any) == 0;
    Frame frames[Form::most_outlets];
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.outlets(); ++i) {
      Produced out{blank, 0, 0, 0, 0};
      if (made) out = call.out[form_.outlet_kind(i) >> EndKind::port_shift];
      Frame frame{out.count, call.omitted + out.omitted, call.flags | out.flags, job.pieces};
      if ((frame.flags & Marker::any) != 0) frame.count = 0;
      // A range that was filtered out leaves an empty piece.
      if (form_.has(Trait::ranged) && job.action == Job::Action::run) {
        frame.flags &= ~Marker::absent;
      }
      messages_[i] = out.values - sizeof(Head);
      counts_[i] = frame.count;
      frames[i] = frame;
      if (team.rank() == 0) {
        Head head{*call.header, frame};
        head.header.sequence = call.sequence;
        if (is(i, EndKind::parts)) head.frame.count = ring(i).size;
        *reinterpret_cast<Head*>(messages_[i]) = head;
      }
    }
    team.sync();
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.outlets(); ++i) {
      const u8* values = messages_[i] + sizeof(Head);
      if (is(i, EndKind::parts)) {
        const Range items = call.shares[form_.wiring.links - 1].items;
        if (!is(i, EndKind::bulk)) {
          stamp_part(team, i, job, items, values, !made);
        } else if (made) {
          fill_part(team, i, job, items, values);
        }
      } else if (is(i, EndKind::bulk) && call.emits) {
        fill_body(team, i, job, frames[i], values);
      }
    }
    // A head vouches for its body, unless that has stamps of its own.
    if (any_is(EndKind::bulk)) team.sync();
  }

  // Publishes to the rings, once the team has done its `last` for the record, and readies the
  // parcels for the queues.
  HEADRACE_FN void send(const Job& job, bool last, bool ends) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.outlets(); ++i) {
      if (!is(i, EndKind::queue)) {
        if (last) outlet(i).publish(unit_, lane_, messages_[i], ends);
      } else if (job.number < job.pieces) {
        const u32 skipped = job.number == 0 ? 0 : sizeof(Header);
        const u64 bytes = sizeof(Head) - skipped + u64{counts_[i]} * ring(i).element_bytes;
        const u8* message = messages_[i] + skipped;
        const bool near = form_.has(Trait::near_only) || (gpu_code && is_near(message));
        places_[i].parcel = {u64(message - (near ? near_ : far_)), words_for(bytes), 0, near};
        Queue(ring(i), team_).offer(unit_, places_[i], message);
      }
    }
  }

  // Sends the parcels. False if the lease ends first.
  HEADRACE_FN bool flush(Watch<Unit>& watch) {
    if (!has_queue()) return true;
    return watch.until([&] {
      bool sent = true;
      HEADRACE_UNROLL
      for (u32 i = 0; i < form_.outlets(); ++i) {
        if (!is(i, EndKind::queue)) continue;
        const Parcel& parcel = places_[i].parcel;
        const u8* base = form_.has(Trait::near_only) || parcel.near ? near_ : far_;
        sent &= Queue(ring(i), team_).send(unit_, places_[i], base + parcel.offset);
      }
      return sent;
    });
  }

  HEADRACE_FN void advance() {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.outlets(); ++i) {
      if (is(i, EndKind::queue)) {
        Queue(ring(i), team_).top_up(unit_, places_[i]);
      } else {
        outlet(i).advance(form_.wiring.replicas);
      }
    }
  }

 private:
  HEADRACE_FN const RingView& ring(u32 i) const { return form_.outlet_rings[i]; }
  HEADRACE_FN bool is(u32 i, u32 kind) const { return (form_.outlet_kind(i) & kind) != 0; }
  HEADRACE_FN Outlet outlet(u32 i) { return {ring(i), form_.outlet_kind(i), places_[i]}; }
  HEADRACE_FN u32 near_bytes() const { return form_.wiring.near_bytes; }
  HEADRACE_FN u8* spill() const { return form_.wiring.spills + u64{team_} * near_bytes(); }

  HEADRACE_FN OutletPlace& stored(u32 i) const {
    return form_.wiring.outlet_places[team_ * form_.outlets() + i];
  }

  HEADRACE_FN bool any_is(u32 kind) const {
    bool found = false;
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.outlets(); ++i) found |= is(i, kind);
    return found;
  }
  HEADRACE_FN bool has_queue() const { return any_is(EndKind::queue); }

  HEADRACE_FN bool is_near(const u8* address) const {
    return reinterpret_cast<u64>(address) - reinterpret_cast<u64>(near_) < near_bytes();
  }

  template <class Team>
  HEADRACE_FN void fill_body(Team team, u32 i, const Job& job, Frame frame,
                             const u8* values) const {
    u8* to = ring(i).body(job.out_slots[i]);
    if (is(i, EndKind::pieces)) {
      if (job.number >= job.pieces) return;
      if (team.rank() == 0) reinterpret_cast<Frame*>(to)[job.number] = frame;
      to = ring(i).piece(job.out_slots[i], job.number);
    }
    copy_aligned(team, to, values, u64{frame.count} * ring(i).element_bytes);
  }

  template <class Team>
  HEADRACE_FN void fill_part(Team team, u32 i, const Job& job, Range items,
                             const u8* values) const {
    const RingView& view = ring(i);
    const u64 each = u64{view.item_size} * view.element_bytes;
    const u64 bytes = items.size() * each;
    u8* to = view.body(job.out_slots[i]) + items.first * each;
    HEADRACE_ROLLED
    for (u32 plane = 0; plane < view.planes; ++plane) {
      copy_bytes(team, to + plane * view.piece_bytes, values + plane * bytes, bytes);
    }
  }

  // The same for a stamped body.
  template <class Team>
  HEADRACE_FN void stamp_part(Team team, u32 i, const Job& job, Range items, const u8* values,
                              bool marks) const {
    const RingView& view = ring(i);
    const u32 each = view.item_size * view.element_bytes;
    const u32 bytes = items.size() * each;
    auto* words = reinterpret_cast<u64*>(view.body(job.out_slots[i]));
    u32 at = items.first * each;
    HEADRACE_ROLLED
    for (u32 plane = 0; plane < view.planes;
         ++plane, at += u32(view.piece_bytes), values += bytes) {
      const u32 first = at / body_payload;
      const bool is_last = at + bytes == view.size * view.element_bytes;
      const u32 limit = is_last ? view.stamped_words() : (at + bytes) / body_payload;
      send_part(team, words + first, values, marks, limit - first, stamp_of(places_[i].at.lap));
    }
  }

  Form form_;
  Unit unit_;
  u32 team_;
  u32 lane_;
  u8* near_;
  u8* far_;
  u8* messages_[Form::most_outlets]{};
  u32 counts_[Form::most_outlets]{};
  OutletPlace places_[Form::most_outlets]{};
};

}  // namespace headrace::detail
