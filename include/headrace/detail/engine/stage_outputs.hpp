// All the outputs of one team: finds room for them, and sends them.
#pragma once

#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/engine/role_layout.hpp>
#include <headrace/detail/engine/stage_call.hpp>
#include <headrace/detail/ring/result_queue.hpp>
#include <headrace/detail/team/copy.hpp>

namespace headrace::detail {

template <class Config, class Unit>
class StageOutputs {
 public:
  using Job = detail::Job<Config::most_in_rings, Config::most_out_rings>;

  // `shared` and `global` are where the unit's shared memory and the team's scratch begin.
  HEADRACE_FN StageOutputs(Config config, Unit unit, u32 team, u32 lane, u8* shared, u8* global)
      : config_(config), unit_(unit), team_(team), lane_(lane), shared_(shared), global_(global) {}

  // Shared memory ends with the launch, so `save` spills it to global memory while a queue has yet
  // to take a result, and `load` restores it.
  HEADRACE_FN void load(bool sending) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) states_[i] = stored(i);
    if (gpu_code && has_queue() && sending) copy_aligned(unit_, shared_, spill(), shared_bytes());
    unit_.sync();
  }

  HEADRACE_FN void save(bool sending) const {
    if (gpu_code && has_queue() && sending) copy_aligned(unit_, spill(), shared_, shared_bytes());
    if (unit_.rank() != 0) return;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) stored(i) = states_[i];
  }

  // Only a relay drops, and it has one output.
  HEADRACE_FN bool drops() const { return config_.out_rings() == 1 && mode(0).drops(); }

  // Whether each ring has a free slot. A queue takes what it can, when it can.
  HEADRACE_FN bool has_room(Job& job) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) {
      if (mode(i).is_queue()) continue;
      if (!ring_writer(i).has_room(unit_, team_)) return false;
      job.out_slots[i] = states_[i].at.slot;
    }
    return true;
  }

  // For the CPU: tells the call where each output belongs, if that is one stretch of a body and as
  // aligned as scratch is. A queue needs a head before the values, and of the units that exchange
  // only the first has the result.
  HEADRACE_FN void offer_ring_places(const Job& job, Call& call) {
    call.ring_places = ring_places_;
    if (has_queue() || config_.is_mirrored()) return;
    for (u32 i = 0; i < config_.out_rings(); ++i) {
      u8* place = nullptr;
      if (mode(i).kind == RingKind::body) place = ring(i).body(job.out_slots[i]);
      if (mode(i).kind == RingKind::parts && ring(i).planes == 1)
        place = part_of(i, job, last_items(call));
      ring_places_[mode(i).port] =
          reinterpret_cast<u64>(place) % vector_bytes == 0 ? place : nullptr;
    }
  }

  // Writes the outputs of a slice that is not the lane's last, and keeps their flags for `pack`.
  template <class Team>
  HEADRACE_FN void send_slice(Team team, const Job& job, const Call& call) {
    team.sync();
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) {
      OutputView out{nullptr, 0, 0, call.flags, 0};
      if ((call.flags & Marker::any) == 0) out = call.out[mode(i).port];
      slice_flags_[i] |= out.flags;
      write_part(team, i, job, call, out.values, (out.flags & Marker::any) != 0);
    }
  }

  // Puts a head before each output, and fills the bodies. The heads may then be sent.
  template <class Team>
  HEADRACE_FN void pack(Team team, const Job& job, Call& call) {
    u8* blank = call.scratch.template take<u8>(OutputView::bytes(0)) + sizeof(Head);
    const bool has_values = job.action == Job::Action::run && (call.flags & Marker::any) == 0;
    Payload payloads[Config::most_out_rings];
    const u8* all_values[Config::most_out_rings];
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) {
      OutputView out{blank, 0, 0, 0, 0};
      if (has_values) out = call.out[mode(i).port];
      Payload payload{out.count, call.omitted + out.omitted, call.flags | out.flags, job.pieces};
      if (config_.has(Trait::sliced)) {
        payload.flags |= slice_flags_[i];
        slice_flags_[i] = 0;
      }
      if ((payload.flags & Marker::any) != 0) payload.count = 0;
      // A range that was filtered out leaves an empty piece.
      if (config_.has(Trait::ranged) && job.action == Job::Action::run) {
        payload.flags &= ~Marker::absent;
      }
      // An output that lies in its ring has left its own scratch unused.
      const bool is_in_ring = !gpu_code && out.values == ring_places_[mode(i).port];
      messages_[i] = is_in_ring ? call.scratch.template take<u8>(OutputView::bytes(0))
                                : out.values - sizeof(Head);
      all_values[i] = out.values;
      counts_[i] = payload.count;
      payloads[i] = payload;
      if (team.rank() == 0) {
        Head head{*call.header, payload};
        head.header.sequence = call.sequence;
        if (mode(i).in_parts()) head.payload.count = ring(i).size;
        *reinterpret_cast<Head*>(messages_[i]) = head;
      }
    }
    team.sync();
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) {
      const u8* values = gpu_code ? messages_[i] + sizeof(Head) : all_values[i];
      if (mode(i).in_parts()) {
        write_part(team, i, job, call, values,
                   !has_values || (payloads[i].flags & Marker::any) != 0);
      } else if (mode(i).has_body() && call.emits) {
        fill_body(team, i, job, payloads[i], values);
      }
    }
    // A body must be complete before its head is sent, unless it has stamps of its own.
    if (any_ring([](RingMode each) { return each.has_body(); })) team.sync();
  }

  // Publishes to the rings, if this was the team's `last` range of the record, and starts the
  // messages for the queues.
  HEADRACE_FN void send(const Job& job, bool last, bool ends) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) {
      if (!mode(i).is_queue()) {
        if (last)
          ring_writer(i, has_nothing_to_release(i, ends)).publish(unit_, lane_, messages_[i], ends);
      } else if (job.number < job.pieces) {
        const u32 skipped = job.number == 0 ? 0 : sizeof(Header);
        const u64 bytes = sizeof(Head) - skipped + u64{counts_[i]} * ring(i).element_bytes;
        const u8* message = messages_[i] + skipped;
        const bool shared = config_.has(Trait::all_shared) || (gpu_code && is_in_shared(message));
        states_[i].pending = {u64(message - (shared ? shared_ : global_)), words_for(bytes), 0,
                              shared};
        ResultQueue(ring(i), team_).send_if_fits(unit_, states_[i], message);
      }
    }
  }

  // Sends the rest of the pending messages. False if the lease expires first.
  HEADRACE_FN bool flush(LeaseWait<Unit>& wait) {
    if (!has_queue()) return true;
    return wait.until([&] {
      bool sent = true;
      HEADRACE_UNROLL
      for (u32 i = 0; i < config_.out_rings(); ++i) {
        if (!mode(i).is_queue()) continue;
        const PendingMessage& pending = states_[i].pending;
        const u8* base = config_.has(Trait::all_shared) || pending.is_in_shared ? shared_ : global_;
        sent &= ResultQueue(ring(i), team_).send(unit_, states_[i], base + pending.offset);
      }
      return sent;
    });
  }

  HEADRACE_FN void advance() {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) {
      if (mode(i).is_queue()) {
        ResultQueue(ring(i), team_).refresh_room(unit_, states_[i]);
      } else {
        ring_writer(i).advance(config_.role_layout.replicas);
      }
    }
  }

 private:
  HEADRACE_FN const RingView& ring(u32 i) const { return config_.out_views[i]; }
  HEADRACE_FN RingMode mode(u32 i) const { return config_.out_mode(i); }
  HEADRACE_FN RingWriter ring_writer(u32 i, bool skips_fence = false) {
    RingMode own = mode(i);
    own.skips_fence = skips_fence;
    return {ring(i), own, states_[i]};
  }

  // A fence for the host takes longer than an `average` does for a record that it only adds up.
  HEADRACE_FN bool has_nothing_to_release(u32 i, bool ends) const {
    return gpu_code && !config_.has(Trait::ranged | Trait::sliced) && counts_[i] == 0 && !ends;
  }

  HEADRACE_FN u32 shared_bytes() const { return config_.role_layout.shared_bytes; }
  HEADRACE_FN u8* spill() const { return config_.role_layout.spills + u64{team_} * shared_bytes(); }

  HEADRACE_FN WriterState& stored(u32 i) const {
    return config_.role_layout.writer_states[team_ * config_.out_rings() + i];
  }

  template <class Test>
  HEADRACE_FN bool any_ring(Test test) const {
    bool found = false;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.out_rings(); ++i) found |= test(mode(i));
    return found;
  }
  HEADRACE_FN bool has_queue() const {
    return any_ring([](RingMode each) { return each.is_queue(); });
  }

  HEADRACE_FN bool is_in_shared(const u8* address) const {
    return reinterpret_cast<u64>(address) - reinterpret_cast<u64>(shared_) < shared_bytes();
  }

  template <class Team>
  HEADRACE_FN void fill_body(Team team, u32 i, const Job& job, Payload payload,
                             const u8* values) const {
    u8* to = ring(i).body(job.out_slots[i]);
    if (mode(i).in_pieces()) {
      if (job.number >= job.pieces) return;
      if (team.rank() == 0) reinterpret_cast<Payload*>(to)[job.number] = payload;
      to = ring(i).piece(job.out_slots[i], job.number);
    }
    copy_aligned(team, to, values, u64{payload.count} * ring(i).element_bytes);
  }

  HEADRACE_FN Range last_items(const Call& call) const {
    return call.shares[config_.role_layout.stage_count - 1].items;
  }

  // Where these items begin in the body's first plane.
  HEADRACE_FN u8* part_of(u32 i, const Job& job, Range items) const {
    return ring(i).body(job.out_slots[i]) + items.first * item_bytes(i);
  }
  HEADRACE_FN u64 item_bytes(u32 i) const { return u64{ring(i).item_size} * ring(i).element_bytes; }

  template <class Team>
  HEADRACE_FN void write_part(Team team, u32 i, const Job& job, const Call& call, const u8* values,
                              bool is_marker) const {
    const Range items = last_items(call);
    if (!mode(i).has_body()) {
      stamp_part(team, i, job, items, values, is_marker);
    } else if (!is_marker) {
      fill_part(team, i, job, items, values);
    }
  }

  template <class Team>
  HEADRACE_FN void fill_part(Team team, u32 i, const Job& job, Range items,
                             const u8* values) const {
    const RingView& view = ring(i);
    const u64 bytes = items.size() * item_bytes(i);
    u8* to = part_of(i, job, items);
    HEADRACE_ROLLED
    for (u32 plane = 0; plane < view.planes; ++plane) {
      copy_bytes(team, to + plane * view.piece_bytes, values + plane * bytes, bytes);
    }
  }

  // The same for a stamped body.
  template <class Team>
  HEADRACE_FN void stamp_part(Team team, u32 i, const Job& job, Range items, const u8* values,
                              bool is_marker) const {
    const RingView& view = ring(i);
    const u32 payload = body_payload(view.element_bytes);
    const u32 each = body_words(view.item_size, view.element_bytes);
    const u32 count = items.size() * each;
    const u32 all = body_words(view.size, view.element_bytes);
    auto* words = reinterpret_cast<u64*>(view.body(job.out_slots[i]));
    u32 first = items.first * each;
    HEADRACE_ROLLED
    for (u32 plane = 0; plane < view.planes; ++plane) {
      send_part(team, words + first, values, payload, is_marker ? 0 : count,
                count + (first + count == all ? all % 2 : 0), stamp_of(states_[i].at.lap));
      first += u32(view.piece_bytes) >> payload / 2;
      values += count * payload;
    }
  }

  Config config_;
  Unit unit_;
  u32 team_;
  u32 lane_;
  u8* shared_;
  u8* global_;
  u8* messages_[Config::most_out_rings]{};
  u8* ring_places_[gpu_code ? 1 : max_output_ports]{};
  u32 counts_[Config::most_out_rings]{};
  u32 slice_flags_[Config::most_out_rings]{};
  WriterState states_[Config::most_out_rings]{};
};

}  // namespace headrace::detail
