// All the inputs of one team: waits for them, joins them by sequence number, and fetches them.
// A delayed or a held input's record is kept in the role's state.
#pragma once

#include <headrace/detail/engine/fetch.hpp>
#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/engine/role_layout.hpp>

namespace headrace::detail {

// The bytes that a delayed or a held input's record takes at the start of its role's state.
HEADRACE_FN u64 kept_record_bytes(const RingView& ring) {
  return round_up<u64>(u64{ring.size} * ring.element_bytes, line_bytes);
}

template <class Config, class Unit>
class StageInputs {
 public:
  using Job = detail::Job<Config::most_in_rings, Config::most_out_rings>;

  HEADRACE_FN StageInputs(Config config, Unit unit, u32 team, u32 lane, Scratch& scratch)
      : config_(config),
        unit_(unit),
        team_(team),
        lane_(lane),
        pending_(config.has(Trait::bulk_fetch)) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i)
      messages_[i] = scratch.take<u8>(ring(i).message_bytes(mode(i)));
  }

  // What the constructor takes from the scratch.
  HEADRACE_FN static u32 message_bytes(Config config) {
    u32 bytes = 0;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config.in_rings(); ++i)
      bytes += round_up(config.in_views[i].message_bytes(config.in_mode(i)), vector_bytes);
    return bytes;
  }

  // Whether any input's values lie outside its message, where the blocks of an exchange read them
  // in place.
  HEADRACE_FN static bool has_values_elsewhere(Config config) {
    bool found = false;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config.in_rings(); ++i) {
      const RingMode mode = config.in_mode(i);
      found |= (mode.has_body() || !mode.is_joined()) && !is_fetched_in_shares(mode);
    }
    return found;
  }

  HEADRACE_FN void load() {
    pending_.open(unit_);
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) states_[i] = stored(i);
  }

  HEADRACE_FN void save() const {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) stored(i) = states_[i];
  }

  HEADRACE_FN Head& head(u32 input) const {
    u8* message = messages_[0];
    HEADRACE_UNROLL
    for (u32 i = 1; i < config_.in_rings(); ++i) message = i == input ? messages_[i] : message;
    return *reinterpret_cast<Head*>(message);
  }

  HEADRACE_FN const ReaderState& first_reader_state() const { return states_[0]; }

  // Waits for the record of each delayed input. False if the lease expires first.
  HEADRACE_FN bool await_delays(LeaseWait<Unit>& wait, const TeamProgress& progress) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      if (mode(i).is_delayed() && !catch_up(wait, i, progress.next_sequence)) return false;
    }
    return true;
  }

  // The same for a head on each joined input.
  HEADRACE_FN bool await(LeaseWait<Unit>& wait) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      if (mode(i).is_joined() && !await_head(wait, i)) return false;
    }
    return true;
  }

  // Takes the newest record of each held input, if there is a new one. This comes after the joined
  // inputs' heads, so that a record sees all that was sent before it.
  HEADRACE_FN void update_held(TeamCounters& team_counters) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      ReaderState& state = states_[i];
      if (!mode(i).is_held() || (state.flags & Marker::end) != 0) continue;
      if (!ring_reader(i).poll(unit_, lane_, messages_[i])) continue;
      const u32 flags = head(i).payload.flags;
      if ((flags & Marker::end) != 0) {
        state.flags |= Marker::end;
        continue;
      }
      if ((flags & Marker::absent) == 0) {
        state.flags = flags & ~(RecordFlag::after_loss | RecordFlag::partial);
        state.held_through = sequence(i) + 1;
        keep_record(i);
      }
      unit_.sync();
      release_input(i, team_counters);
    }
  }

  // At a cut, the next plan takes each held input's last record over. False if the lease expires
  // before those have come.
  HEADRACE_FN bool await_held_ends(LeaseWait<Unit>& wait, TeamCounters& team_counters) {
    const auto have_ended = [&] {
      bool all = true;
      HEADRACE_UNROLL
      for (u32 i = 0; i < config_.in_rings(); ++i)
        all &= !mode(i).is_held() || (states_[i].flags & Marker::end) != 0;
      return all;
    };
    return have_ended() || wait.until([&] { return update_held(team_counters), have_ended(); });
  }

  // Whether a record follows the current one on the first input.
  HEADRACE_FN bool has_next() { return ring_reader(0).has_next(unit_, lane_); }

  // Chooses the least sequence number. If an input lacks it, has ended, or holds nothing yet, the
  // record is absent. Returns its version: that of the input which came last, and so set the pace.
  HEADRACE_FN u64 match(Job& job, TeamProgress& progress) {
    job.flags = head(0).payload.flags;
    job.header_input = 0;
    progress.matched_inputs = 1;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) job.in_slots[i] = states_[i].at.slot;
    if (config_.in_rings() == 1) return head(0).header.version;

    u64 least = never;
    u32 failure = 0;
    u32 cut = 0;
    bool is_first = true;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      if (mode(i).is_delayed()) failure |= states_[i].flags;
      if (!mode(i).is_joined()) continue;
      failure |= head(i).payload.flags & Marker::failure;
      cut |= head(i).payload.flags & Marker::cut;
      if (is_first || sequence(i) < least) job.header_input = i;
      least = lesser(least, sequence(i));
      is_first = false;
    }
    job.flags = least == never || failure != 0 ? Marker::end | failure | cut : 0;
    progress.matched_inputs = 0;
    u64 version = 0;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      if (mode(i).is_held())
        job.flags |=
            states_[i].held_through == 0 ? Marker::absent : states_[i].flags & ~Marker::end;
      if (!mode(i).is_joined()) continue;
      const bool has_record = sequence(i) == least;
      job.flags |= has_record ? head(i).payload.flags : Marker::absent;
      progress.matched_inputs |= u32{has_record} << i;
      if (has_record) version = greater(version, head(i).header.version);
    }
    // Only this thread passes the header on. Another that reads either value finds the same
    // maximum.
    if (unit_.rank() == 0) head(job.header_input).header.version = version;
    return version;
  }

  // Counts the current records that have no partner at a join. Call it once for each record.
  HEADRACE_FN void count_unmatched(u32 matched_inputs) {
    bool unmatched = false;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      unmatched |= mode(i).is_joined() && (matched_inputs >> i & 1) == 0;
    }
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      const bool present =
          (matched_inputs >> i & 1) != 0 && (head(i).payload.flags & Marker::any) == 0;
      if (config_.in_rings() > 1 && unmatched && present) ++states_[i].skipped;
    }
  }

  // The job's range, from those that the record brings. Only one thread reads it, since many reads
  // of one line of host memory queue up behind each other.
  HEADRACE_FN Range sent_range(const Job& job) const {
    const auto* own = reinterpret_cast<const Range*>(ring(0).piece(job.in_slots[0], lane_));
    return unit_.broadcast(unit_.rank() == 0 ? own[job.number / config_.role_layout.lanes]
                                             : Range{});
  }

  // Prefetches `half` 0 or 1 of the start of a range. The CPU's own prefetcher follows on, but
  // cannot foresee a jump.
  HEADRACE_FN void prefetch_range(const Job& job, Range range, u32 half) const {
    constexpr u64 most_bytes = 4096;
    if (!mode(0).has_body() || mode(0).in_pieces()) return;
    const u64 each = ring(0).element_bytes;
    const u64 bytes = lesser(range.size() * each, most_bytes) / 2;
    const u8* first = values(0, job.in_slots[0]) + range.first * each + half * bytes;
    for (u64 at = 0; at < bytes; at += cpu_line_bytes) prefetch_to_read(first + at);
  }

  // Sets the call's inputs. `lead` counts the record's first samples, which a stage with ranges
  // reads besides its range.
  template <class Team>
  HEADRACE_FN void fetch(Team team, const Job& job, u32 lead, Call& call) const {
    bool copied = false;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      const Payload& payload = head(i).payload;
      if (call.last_result != 0) {
        call.in[i] = {messages_[i], config_.has(Trait::ranged) ? job.range.size() : 0};
      } else if (!mode(i).is_joined()) {
        call.in[i] = {kept_record(i), ring(i).size};
      } else if (config_.has(Trait::connection_stage) && (job.flags & Marker::absent) != 0) {
        call.in[i] = {messages_[i], 0};
      } else if (mode(i).in_pieces()) {
        call.in[i] = gather(team, call, ring(i), job.in_slots[i], payload.pieces);
        copied = true;
      } else {
        if (job.number == 0) call.omitted += payload.omitted;
        copied |= fetch_whole_or_range(team, i, job, lead, call);
      }
    }
    if (copied) finish_fetch(team);
  }

  // Starts to fetch a range of each input into `buffer`, for a slice. An input of another length
  // needs no copy.
  template <class Team>
  HEADRACE_FN void start_fetch(Team team, const Job& job, Range range, Scratch& buffer,
                               Input* fetched) const {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      const u8* record = values(i, job.in_slots[i]);
      fetched[i] = input_in(i, record, range);
      if (!needs_copy(team, i, record)) continue;
      fetched[i].values = copy_of(team, i, record, fetched[i], 0, buffer).range;
    }
  }

  template <class Team>
  HEADRACE_FN void finish_fetch(Team team) const {
    bool any_is_local = false;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) any_is_local |= !mode(i).has_remote_body;
    pending_.finish(team, any_is_local);
  }

  // The values that a cap has left out of the current records.
  HEADRACE_FN u32 omitted() const {
    u32 sum = 0;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) sum += head(i).payload.omitted;
    return sum;
  }

  // Releases the current record on each input whose bit is set in `matched_inputs`.
  HEADRACE_FN void release(u32 matched_inputs, TeamCounters& team_counters) {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      if (config_.in_rings() > 1 && (matched_inputs >> i & 1) == 0) continue;
      release_input(i, team_counters);
    }
  }

  // What comes back round a loop after the end must not fill the ring.
  HEADRACE_FN void abandon_delays() {
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      if (mode(i).is_delayed()) ring_reader(i).abandon(unit_, team_);
    }
  }

 private:
  HEADRACE_FN const RingView& ring(u32 i) const { return config_.in_views[i]; }
  HEADRACE_FN RingMode mode(u32 i) const { return config_.in_mode(i); }
  HEADRACE_FN RingReader ring_reader(u32 i) { return {ring(i), mode(i), states_[i]}; }

  HEADRACE_FN void release_input(u32 i, TeamCounters& team_counters) {
    ring_reader(i).release(unit_, team_, config_.role_layout.replicas);
    if (!config_.has(Trait::uneven) || unit_.rank() != 0) return;
    store_after_reads(&team_counters.skipped[i], states_[i].skipped);
    store_after_reads(&team_counters.consumed[i], states_[i].at.position);
  }

  HEADRACE_FN ReaderState& stored(u32 i) const {
    return config_.role_layout.reader_states[team_ * config_.in_rings() + i];
  }

  HEADRACE_FN u64 sequence(u32 i) const {
    return (head(i).payload.flags & Marker::end) != 0 ? never : head(i).header.sequence;
  }

  HEADRACE_FN const u8* values(u32 i, u32 slot) const {
    return values_in(ring(i), mode(i), messages_[i], slot);
  }

  HEADRACE_FN u8* kept_record(u32 input) const {
    u8* record = config_.role_layout.state;
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) {
      if (i < input && !mode(i).is_joined()) record += kept_record_bytes(ring(i));
    }
    return record;
  }

  HEADRACE_FN void keep_record(u32 i) const {
    copy_record(unit_, kept_record(i), values(i, states_[i].at.slot),
                u64{ring(i).size} * ring(i).element_bytes);
  }

  HEADRACE_FN bool await_head(LeaseWait<Unit>& wait, u32 i) {
    return ring_reader(i).await(unit_, wait, lane_, messages_[i]);
  }

  // Consumes a delayed input's records before sequence number `limit`, and keeps a copy of the last
  // that is not absent.
  HEADRACE_FN bool catch_up(LeaseWait<Unit>& wait, u32 i, u64 limit) {
    ReaderState& state = states_[i];
    while (state.held_through < limit) {
      if (!await_head(wait, i)) return false;
      const u64 found = sequence(i);
      state.flags = head(i).payload.flags & Marker::failure;
      if (found >= limit) break;
      if ((head(i).payload.flags & Marker::absent) == 0) keep_record(i);
      unit_.sync();
      state.held_through = found + 1;
      ring_reader(i).release(unit_, team_, 1);
    }
    unit_.sync();
    return true;
  }

  // A GPU reads its own memory in place, unless a block gains by having it in shared memory, or a
  // user's buffer is unaligned or may change. So does a CPU.
  template <class Team>
  HEADRACE_FN bool needs_copy(Team team, u32 i, const u8* record) const {
    if (config_.has(Trait::connection_stage) || !mode(i).has_body()) return false;
    if (mode(i).is_untrusted() || mode(i).has_remote_body || config_.has(Trait::copies_shares))
      return true;
    const auto address = reinterpret_cast<u64>(record);
    return mode(i).is_indirect() && (gpu_code ? team.blocks() == 1 || address % vector_bytes != 0
                                              : address % ring(i).element_bytes != 0);
  }

  // A lane gets the same range of each input that is as long as the first, and the whole of any
  // other.
  HEADRACE_FN Input input_in(u32 i, const u8* record, Range range) const {
    const bool partly =
        config_.has(Trait::ranged | Trait::split) && (i == 0 || ring(i).size == ring(0).size);
    if (!partly) return {record, head(i).payload.count, i != 0};
    return {record + u64{range.first} * ring(i).element_bytes, range.size()};
  }

  template <class Team>
  HEADRACE_FN Fetched copy_of(Team team, u32 i, const u8* record, Input in, u32 lead,
                              Scratch& scratch) const {
    const u32 bytes = ring(i).element_bytes;
    return fetch_range(team, pending_, scratch, mode(i), record, u64{ring(i).size} * bytes,
                       in.values - record, u64{in.count} * bytes, lead * bytes);
  }

  // True if it made a copy that needs `finish_fetch`.
  template <class Team>
  HEADRACE_FN bool fetch_whole_or_range(Team team, u32 i, const Job& job, u32 lead,
                                        Call& call) const {
    const u8* record = values(i, job.in_slots[i]);
    call.in[i] = input_in(i, record, job.range);
    if (config_.has(Trait::ranged)) call.lead = {record, lead};
    if (!needs_copy(team, i, record)) return false;
    if (gpu_code && config_.is_mirrored() && is_fetched_in_shares(mode(i))) {
      call.in[i].values =
          fetch_in_shares(team, call, record, u64{ring(i).size} * ring(i).element_bytes, i == 0);
      return false;
    }
    const Fetched copy = copy_of(team, i, record, call.in[i], call.lead.count, call.scratch);
    call.in[i].values = copy.range;
    call.lead.values = copy.lead;
    return true;
  }

  Config config_;
  Unit unit_;
  u32 team_;
  u32 lane_;
  PendingFetch pending_;
  u8* messages_[Config::most_in_rings]{};
  ReaderState states_[Config::most_in_rings]{};
};

}  // namespace headrace::detail
