// All the inputs of one team: waits for them, joins them by sequence number, and fetches them.
#pragma once

#include <headrace/detail/engine/fetch.hpp>
#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/engine/role_layout.hpp>

namespace headrace::detail {

// The room that a delay takes at the start of its role's state.
HEADRACE_FN u64 held_bytes(const RingView& ring) {
  return round_up<u64>(u64{ring.size} * ring.element_bytes, line_bytes);
}

template <class Form, class Unit>
class Intake {
 public:
  using Job = detail::Job<Form::most_inlets, Form::most_outlets>;

  HEADRACE_FN Intake(Form form, Unit unit, u32 team, u32 lane, Scratch& scratch)
      : form_(form), unit_(unit), team_(team), lane_(lane) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i)
      messages_[i] = scratch.take<u8>(ring(i).message_bytes());
  }

  HEADRACE_FN void load() {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) places_[i] = stored(i);
  }

  HEADRACE_FN void save() const {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) stored(i) = places_[i];
  }

  HEADRACE_FN const Head& head(u32 input) const {
    const u8* message = messages_[0];
    HEADRACE_UNROLL
    for (u32 i = 1; i < form_.inlets(); ++i) message = i == input ? messages_[i] : message;
    return *reinterpret_cast<const Head*>(message);
  }

  HEADRACE_FN const InletPlace& first_place() const { return places_[0]; }

  // Waits for what each delay brings. False if the lease ends first.
  HEADRACE_FN bool await_delays(Watch<Unit>& watch, const Progress& progress) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      if (is(i, EndKind::delayed) && !catch_up(watch, i, progress.previous)) return false;
    }
    return true;
  }

  // The same for a head on each other input.
  HEADRACE_FN bool await(Watch<Unit>& watch) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      if (!is(i, EndKind::delayed) && !await_head(watch, i)) return false;
    }
    return true;
  }

  // Whether a record follows the one in hand on the first input.
  HEADRACE_FN bool has_next() { return inlet(0).has_next(unit_, lane_); }

  // Chooses the least sequence number. If an input lacks it, or has ended, the record is absent.
  HEADRACE_FN void match(Job& job, Progress& progress) {
    job.flags = head(0).frame.flags;
    job.leading = 0;
    progress.taken = 1;
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) job.in_slots[i] = places_[i].at.slot;
    if (form_.inlets() == 1) return;

    u64 least = never;
    u32 failure = 0;
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      failure |=
          is(i, EndKind::delayed) ? places_[i].failure : head(i).frame.flags & Marker::failure;
      if (is(i, EndKind::delayed)) continue;
      if (sequence(i) < least) job.leading = i;
      least = lesser(least, sequence(i));
    }
    job.flags = least == never || failure != 0 ? Marker::end | failure : 0;
    progress.taken = 0;
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      if (is(i, EndKind::delayed)) continue;
      job.flags |= sequence(i) == least ? head(i).frame.flags : Marker::absent;
      progress.taken |= u32{sequence(i) == least} << i;
    }
  }

  // Counts the records in hand that have no partner. For once in a record.
  HEADRACE_FN void count_unmatched(u32 taken) {
    bool unmatched = false;
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      unmatched |= !is(i, EndKind::delayed) && (taken >> i & 1) == 0;
    }
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      const bool present = (taken >> i & 1) != 0 && (head(i).frame.flags & Marker::any) == 0;
      if (form_.inlets() > 1 && unmatched && present) ++places_[i].skipped;
    }
  }

  // One thread reads, since many reads of one line of host memory queue up behind each other.
  HEADRACE_FN Range sent_range(const Job& job) const {
    const auto* own = reinterpret_cast<const Range*>(ring(0).piece(job.in_slots[0], lane_));
    return unit_.broadcast(unit_.rank() == 0 ? own[job.number / form_.wiring.lanes] : Range{});
  }

  // Has a CPU load `half` 0 or 1 of the start of a range. Its own prefetcher follows on, but cannot
  // foresee a jump.
  HEADRACE_FN void anticipate(const Job& job, Range range, u32 half) const {
    constexpr u64 most_bytes = 4096;
    if (!is(0, EndKind::bulk) || is(0, EndKind::pieces | EndKind::delayed)) return;
    const u64 each = ring(0).element_bytes;
    const u64 bytes = lesser(range.size() * each, most_bytes) / 2;
    const u8* first = values(0, job.in_slots[0]) + range.first * each + half * bytes;
    for (u64 at = 0; at < bytes; at += cpu_line_bytes) prefetch_to_read(first + at);
  }

  // Sets the call's inputs. `lead` counts the samples that a stage with ranges reads besides.
  template <class Team>
  HEADRACE_FN void fetch(Team team, const Job& job, u32 lead, Call& call) const {
    bool copied = false;
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      const Frame& frame = head(i).frame;
      if (is(i, EndKind::delayed)) {
        call.in[i] = {held(i), ring(i).size};
      } else if (form_.has(Trait::raw) && (job.flags & Marker::absent) != 0) {
        call.in[i] = {messages_[i], 0};
      } else if (is(i, EndKind::pieces)) {
        call.in[i] = gather(team, call, ring(i), job.in_slots[i], frame.pieces);
        copied = true;
      } else {
        if (job.number == 0) call.omitted += frame.omitted;
        copied |= fetch_whole_or_range(team, i, job, lead, call);
      }
    }
    if (copied) team.sync();
  }

  // Moves on from the record that came from the inputs in `taken`.
  HEADRACE_FN void release(u32 taken, Tally& tally) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      if (form_.inlets() > 1 && (taken >> i & 1) == 0) continue;
      inlet(i).release(unit_, team_, form_.wiring.replicas);
      if (!form_.has(Trait::uneven) || unit_.rank() != 0) continue;
      store_after_reads(&tally.skipped[i], places_[i].skipped);
      store_after_reads(&tally.consumed[i], places_[i].at.position);
    }
  }

  // What comes back round a loop after the end must not fill the ring.
  HEADRACE_FN void abandon_delays() {
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      if (is(i, EndKind::delayed)) inlet(i).abandon(unit_, team_);
    }
  }

 private:
  HEADRACE_FN const RingView& ring(u32 i) const { return form_.inlet_rings[i]; }
  HEADRACE_FN bool is(u32 i, u32 kind) const { return (form_.inlet_kind(i) & kind) != 0; }
  HEADRACE_FN Inlet inlet(u32 i) { return {ring(i), form_.inlet_kind(i), places_[i]}; }

  HEADRACE_FN InletPlace& stored(u32 i) const {
    return form_.wiring.inlet_places[team_ * form_.inlets() + i];
  }

  HEADRACE_FN u64 sequence(u32 i) const {
    return (head(i).frame.flags & Marker::end) != 0 ? never : head(i).header.sequence;
  }

  HEADRACE_FN const u8* values(u32 i, u32 slot) const {
    return values_in(ring(i), form_.inlet_kind(i), messages_[i], slot);
  }

  HEADRACE_FN u8* held(u32 input) const {
    u8* record = form_.wiring.state;
    HEADRACE_UNROLL
    for (u32 i = 0; i < form_.inlets(); ++i) {
      if (i < input && is(i, EndKind::delayed)) record += held_bytes(ring(i));
    }
    return record;
  }

  HEADRACE_FN bool await_head(Watch<Unit>& watch, u32 i) {
    return inlet(i).await(unit_, watch, lane_, messages_[i]);
  }

  // Takes in all that a delay brings before sequence number `limit`, and holds the last that is not
  // absent.
  HEADRACE_FN bool catch_up(Watch<Unit>& watch, u32 i, u64 limit) {
    InletPlace& place = places_[i];
    while (place.held_through < limit) {
      if (!await_head(watch, i)) return false;
      const u64 found = sequence(i);
      place.failure = head(i).frame.flags & Marker::failure;
      if (found >= limit) break;
      if ((head(i).frame.flags & Marker::absent) == 0) {
        copy_record(unit_, held(i), values(i, place.at.slot),
                    u64{ring(i).size} * ring(i).element_bytes);
      }
      unit_.sync();
      place.held_through = found + 1;
      inlet(i).release(unit_, team_, 1);
    }
    unit_.sync();
    return true;
  }

  // A GPU reads all but the host's memory in place, unless it has only a share to read and room for
  // it on its chip. A CPU does unless the record is unaligned, or may change.
  HEADRACE_FN bool needs_copy(u32 i, const u8* record) const {
    if (form_.has(Trait::raw) || !is(i, EndKind::bulk)) return false;
    if (gpu_code) {
      return is(i, EndKind::remote) || (form_.has(Trait::split) && form_.has(Trait::near_only));
    }
    return is(i, EndKind::untrusted) ||
           (is(i, EndKind::indirect) && reinterpret_cast<u64>(record) % ring(i).element_bytes != 0);
  }

  // True if it made a copy.
  template <class Team>
  HEADRACE_FN bool fetch_whole_or_range(Team team, u32 i, const Job& job, u32 lead,
                                        Call& call) const {
    const bool partly = form_.has(Trait::ranged | Trait::split);
    const u32 bytes = ring(i).element_bytes;
    const u8* record = values(i, job.in_slots[i]);
    const u64 first = partly ? u64{job.range.first} * bytes : 0;
    call.in[i] = {record + first, partly ? job.range.size() : head(i).frame.count};
    if (form_.has(Trait::ranged)) call.lead = {record, lead};
    if (!needs_copy(i, record)) return false;
    call.in[i].values =
        fetch_range(team, call, record, u64{ring(i).size} * bytes, !is(i, EndKind::indirect), first,
                    u64{call.in[i].count} * bytes, call.lead.count * bytes);
    return true;
  }

  Form form_;
  Unit unit_;
  u32 team_;
  u32 lane_;
  u8* messages_[Form::most_inlets]{};
  InletPlace places_[Form::most_inlets]{};
};

}  // namespace headrace::detail
