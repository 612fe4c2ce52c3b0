// Copies a record's values from a ring into a team's scratch. The caller follows with
// `PendingFetch::finish`.
#pragma once

#include <headrace/detail/engine/stage_call.hpp>
#include <headrace/detail/platform/block_memory.hpp>
#include <headrace/detail/platform/cluster.hpp>
#include <headrace/detail/ring/ring.hpp>
#include <headrace/detail/team/copy.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

// The most that `fetch_range` takes from the scratch.
HEADRACE_FN constexpr u64 fetch_bytes(u64 range_bytes, u64 lead_bytes) {
  return range_bytes + lead_bytes + u64{3} * line_bytes;
}

// The copies that a GPU's unit has under way into its shared memory. From the GPU's own memory they
// go by `cp.async`. That reads the host's at a quarter of the link's speed, so from there a long
// stretch goes by the copy engine, if the role `is_bulk`, and anything else through registers.
class PendingFetch {
 public:
  HEADRACE_FN explicit PendingFetch(bool is_bulk) : is_bulk_(gpu::has_clusters && is_bulk) {}

  // Once in a lease, with a barrier before the first copy.
  template <class Unit>
  HEADRACE_FN void open(Unit unit) const {
    if (is_bulk_ && unit.rank() == 0) gpu::init_mbarrier(barrier());
  }

  // Copies `count` vectors from `first`, and behind them the record's first `lead`.
  template <class Team>
  HEADRACE_FN void start(Team team, gpu::Vector4* to, bool is_shared, const gpu::Vector4* record,
                         bool is_remote, u32 first, u32 count, u32 lead) const {
    const auto source = [=](u32 i) { return record + (i < count ? first + i : i - count); };
    if (is_shared && is_remote && is_bulk_) {
      if (team.rank() != 0) return;
      if (count != 0) gpu::start_bulk_copy(to, record + first, count * vector_bytes, barrier());
      if (lead != 0) gpu::start_bulk_copy(to + count, record, lead * vector_bytes, barrier());
    } else if (is_shared && !is_remote && gpu::has_async_copy) {
      HEADRACE_ROLLED
      for (const u32 i : team.indices(count + lead)) gpu::start_copy(to + i, source(i));
    } else {
      copy_each(team, to, count + lead, [=](u32 i) { return *source(i); });
    }
  }

  template <class Team>
  HEADRACE_FN void finish(Team team, bool any_is_local) const {
    if (gpu_code && any_is_local) gpu::finish_copies();
    if (is_bulk_) {
      gpu::expect_bytes(team.rank() == 0, barrier(), 0);
      gpu::await_phase(true, barrier(), phase_);
      phase_ ^= 1;
    }
    team.sync();
  }

  // The copy engine is far slower into a place that starts no line.
  HEADRACE_FN gpu::Vector4* room_for(Scratch& scratch, u32 vectors) const {
    if (!is_bulk_) return scratch.take<gpu::Vector4>(vectors);
    return line_in(scratch, vectors);
  }

  HEADRACE_FN static gpu::Vector4* line_in(Scratch& scratch, u32 vectors) {
    auto* room = scratch.take<gpu::Vector4>(vectors + line_bytes / vector_bytes - 1);
    return room + (0 - u32(reinterpret_cast<u64>(room))) % line_bytes / vector_bytes;
  }

 private:
  HEADRACE_FN static u64* barrier() {
    return reinterpret_cast<u64*>(block_memory<PendingFetch, sizeof(u64), sizeof(u64)>());
  }

  bool is_bulk_;
  mutable u32 phase_ = 0;
};

// Where the copies of a range and of the lead, the record's first samples, lie.
struct Fetched {
  const u8* range;
  const u8* lead;
};

// The 16 bytes that start at byte `skew` of two neighbouring vectors.
HEADRACE_FN gpu::Vector4 between(gpu::Vector4 low, gpu::Vector4 high, u32 skew) {
  if ((skew & 8) != 0) low = {low.z, low.w, high.x, high.y}, high = {high.z, high.w, 0, 0};
  if ((skew & 4) != 0) low = {low.y, low.z, low.w, high.x}, high.x = high.y;
  const u32 bits = skew % 4 * 8;
  return {gpu::funnel_shift(low.x, low.y, bits), gpu::funnel_shift(low.y, low.z, bits),
          gpu::funnel_shift(low.z, low.w, bits), gpu::funnel_shift(low.w, high.x, bits)};
}

// Copies `bytes` from `first`, and the lead, into the scratch. A GPU does so in one sweep, so that
// the bus is crossed once. Its copy is aligned however the record lies, and it reads only vectors
// that hold some of it.
template <class Team>
HEADRACE_FN Fetched fetch_range(Team team, const PendingFetch& pending, Scratch& scratch,
                                RingMode mode, const u8* record, u64 record_bytes, u64 first,
                                u64 bytes, u32 lead_bytes) {
  if constexpr (gpu_code) {
    const u32 early = u32(first) % line_bytes;
    const auto start = u32((first - early) / vector_bytes);
    const auto count = u32(divide_up<u64>(early + bytes, vector_bytes));
    const u32 lead = divide_up(lead_bytes, vector_bytes);
    gpu::Vector4* copy = pending.room_for(scratch, count + lead);
    const u32 skew = mode.is_indirect() ? reinterpret_cast<u64>(record) % vector_bytes : 0;
    const auto* vectors = reinterpret_cast<const gpu::Vector4*>(record - skew);
    if (skew == 0) {
      pending.start(team, copy, scratch.is_all_shared() || gpu::is_shared(copy), vectors,
                    mode.has_remote_body, start, count, lead);
    } else {
      copy_each(team, copy, count + lead,
                [=, last = (skew + record_bytes - 1) / vector_bytes](u32 i) {
                  const u64 at = i < count ? start + i : i - count;
                  return between(vectors[at], vectors[lesser(at + 1, last)], skew);
                });
    }
    return {reinterpret_cast<const u8*>(copy) + early, reinterpret_cast<const u8*>(copy + count)};
  } else {
    u8* lead = scratch.take<u8>(lead_bytes);
    u8* copy = scratch.take<u8>(bytes);
    copy_bytes(team, lead, record, lead_bytes);
    copy_bytes(team, copy, record + first, bytes);
    return {copy, lead};
  }
}

// Whether the blocks of an exchange each fetch a share of a record, so that it crosses the bus
// once.
HEADRACE_FN constexpr bool is_fetched_in_shares(RingMode mode) {
  return mode.kind == RingKind::body && mode.has_remote_body && mode.is_joined();
}

// Each load goes past the caches to the host, and is issued after the leader has acquired the
// record's head. So the other blocks need no fence for it.
template <class Team>
HEADRACE_FN const u8* fetch_in_shares(Team team, Call& call, const u8* record, u64 record_bytes,
                                      bool is_first_input) {
  BlockExchange& exchange = *call.exchange;
  const auto vectors = u32(divide_up<u64>(record_bytes, vector_bytes));
  const u32 each = divide_up(vectors, exchange.blocks());
  gpu::Vector4* copy = PendingFetch::line_in(call.scratch, vectors);
  if (is_first_input && exchange.can_load()) {
    exchange.load(team, copy, record, vectors * vector_bytes);
    return reinterpret_cast<const u8*>(copy);
  }
  const auto place_of = [=](u32 block, u32 slot) {
    return copy + lesser(block * each + slot, vectors - 1);
  };
  HEADRACE_ROLLED
  for (const u32 slot : team.indices(each)) {
    gpu::Vector4* place = place_of(exchange.block(), slot);
    u64 low = 0;
    u64 high = 0;
    gpu::load_pair_if(1, reinterpret_cast<const u64*>(record) + 2 * (place - copy), low, high);
    exchange.broadcast().put(slot, place, {u32(low), u32(low >> 32), u32(high), u32(high >> 32)});
  }
  exchange.collect(team, each, place_of);
  return reinterpret_cast<const u8*>(copy);
}

HEADRACE_FN constexpr u64 gather_bytes(u32 pieces, u64 value_bytes) {
  return Scratch::bytes<u32>(pieces) + Scratch::bytes<u8>(value_bytes);
}

// Joins a record's pieces, in order.
template <class Team>
HEADRACE_FN Input gather(Team team, Call& call, const RingView& ring, u32 slot, u32 pieces) {
  const auto* payloads = reinterpret_cast<const Payload*>(ring.body(slot));
  struct Sum {
    u32 omitted;
    u32 flags;
  } sum{0, 0};
  u32 mine = 0;
  for (const u32 p : team.share(pieces)) {
    mine += payloads[p].count;
    sum = {sum.omitted + payloads[p].omitted, sum.flags | payloads[p].flags};
  }
  auto [at, total] = team.scan(mine);
  u32* starts = call.scratch.take<u32>(pieces);
  u8* values = call.scratch.take<u8>(u64{total} * ring.element_bytes);
  for (const u32 p : team.share(pieces)) {
    starts[p] = at;
    at += payloads[p].count;
  }
  sum =
      team.reduce(sum, [](Sum a, Sum b) { return Sum{a.omitted + b.omitted, a.flags | b.flags}; });
  call.omitted += sum.omitted;
  call.flags |= sum.flags;
  team.sync();

  const auto copy = [&](auto members, u32 p) {
    copy_bytes(members, values + u64{starts[p]} * ring.element_bytes, ring.piece(slot, p),
               u64{payloads[p].count} * ring.element_bytes);
  };
  if (pieces <= 2) {
    for (u32 p = 0; p < pieces; ++p) copy(team, p);
  } else {
    for (const u32 p : team.warp_indices(pieces)) copy(team.warp(), p);
  }
  return {values, total};
}

}  // namespace headrace::detail
