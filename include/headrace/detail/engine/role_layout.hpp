// Everything that the teams of one role need to know, as the host lays it out.
//
//   word          lives in     writer                   readers
//   TeamCounters  host memory  the team's first thread  the host
//   goes_on       host memory  the host, before a cut   the team, at the cut
//
// The counters guard no data: the host waits for the records themselves. Only `is_flushed` is
// released, after `produced`. On the CPU, `ended` also releases the team's state and progress.
#pragma once

#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/engine/stage_call.hpp>
#include <headrace/detail/ring/ring_reader.hpp>
#include <headrace/detail/ring/ring_writer.hpp>

namespace headrace::detail {

inline constexpr u32 max_out_rings = 32;
static_assert(max_output_ports <= 16, "`RingMode::port` has four bits");

// Bits of a role's traits. The GPU's code is compiled for them.
struct Trait {
  static constexpr u32 multi_block = 1;        // a team has several units, and does not exchange
  static constexpr u32 ranged = 2;             // a stage has ranges
  static constexpr u32 sent_ranges = 4;        // each record brings its own ranges
  static constexpr u32 live = 8;               // a parameter can change
  static constexpr u32 all_shared = 16;        // all scratch fits in shared memory
  static constexpr u32 connection_stage = 32;  // the stage is one of relay_and_rewindow.hpp
  static constexpr u32 uneven = 64;            // records in and records out do not pair up
  static constexpr u32 feeds_join = 128;       // a connection stage whose output leads to a join
  static constexpr u32 split = 256;            // each lane has a fixed share of every record
  static constexpr u32 caches_arrays = 512;    // arrays are copied into shared memory
  static constexpr u32 shared_state = 1024;    // the state lies in shared memory during a lease
  static constexpr u32 gives_last_results = 2048;
  static constexpr u32 takes_shared_memory = 4096;
  static constexpr u32 exchanges = 8192;   // each unit of a team has its own scratch and state
  static constexpr u32 clustered = 16384;  // such a team is a cluster, in a launch that has them
  static constexpr u32 sliced = 32768;     // a lane works through its share in several calls
  static constexpr u32 copies_shares = 65536;  // into shared memory, even from the GPU's own
  static constexpr u32 bulk_fetch = 131072;    // the copy engine fetches for it; see fetch.hpp
};

// What a team, or one of the host's ends, has done.
struct alignas(line_bytes) TeamCounters {
  static constexpr u64 ended = u64{1} << 63;
  static constexpr u64 worked = 1;
  static constexpr u64 has_more = 2;

  u64 produced;      // the position of the first record not sent whole, and `ended`
  u64 version;       // of the newest record that it has seen
  u64 dropped;       // records that found no room, or samples that wait for their window
  u64 exit_reason;   // in launch mode, how the lease ended: `worked` and `has_more`
  u64 exited_lease;  // the number of the last lease that it has exited
  u64 is_flushed;    // not 0 once it has sent its last results, if its stages give any
  u64 consumed[max_input_ports];  // these two only if the role is uneven
  u64 skipped[max_input_ports];
};

// What a team carries from one lease to the next, besides its positions in the rings.
struct alignas(16) TeamProgress {
  u64 produced;
  u64 version;
  u64 snapshot;       // see `Snapshots`
  u64 next_sequence;  // the sequence number after the last record's
  u64 dropped;
  u32 range;           // the next of the record's ranges that falls to this team
  u32 matched_inputs;  // a bit for each input that the current record came from
  u32 carried_flags;   // flags of unsent records, which the next record carries
  u32 last_results;    // that it has sent
  bool sending;        // the stages have run; the flags below say what follows once all is sent
  bool is_last_range;  // this team has no more ranges of the record
  bool emits;
  bool repeats;
  bool ends;
  bool ended;
  bool is_cut;  // it ends, and its stream goes on in another plan
};

// One call of a role's stages, as a team's first unit hands it to the others.
template <u32 InRings, u32 OutRings>
struct alignas(16) Job {
  enum class Action : u8 { leave, pass, run };

  u64 snapshot;
  Range range;
  u32 number;  // the range's place in its list
  u32 pieces;  // the length of that list
  u32 flags;
  u32 last_result;   // see `Call`
  u32 header_input;  // the input whose header the outputs get
  Action action;
  u32 in_slots[InRings];
  u32 out_slots[OutRings];
};

inline constexpr u32 job_bytes = sizeof(Job<max_input_ports, max_out_rings>);

// A role has `replicas * lanes` teams of `units` blocks or CPU threads each, numbered replica by
// replica. The pointers before `scratch` lead to arrays with an entry for each team.
struct RoleLayout {
  TeamCounters* team_counters;
  TeamProgress* progress;
  ReaderState* reader_states;
  WriterState* writer_states;
  PaddedWord* barriers;
  u8* reduction_buffers;  // `ReductionBuffer::bytes(units)`
  u8* jobs;               // `job_bytes`
  u8* spills;             // room for a block's shared memory, if the role writes to a queue
  u64* exchange_words;    // two sets of `exchange_set_words`
  u8* scratch;            // `scratch_bytes` for each team, or if it exchanges for each unit
  u8* state;        // `state_bytes` for each lane or exchanging unit; starts with delayed and held
                    // records
  u8* unit_memory;  // on the CPU: `stage_shared_bytes` for each unit
  u32* exchange_counts;  // for each unit
  // For each stage that gives a last result: not 0 if it goes on in the next plan, and gives none.
  u64* goes_on;
  const u64* versions;
  const u8* snapshots;
  const LaneShare* shares;  // by lane; then the whole share and each slice; then by stage
  StageLogView stage_log;
  u64 scratch_bytes;
  u64 state_bytes;
  u32 shared_bytes;        // of a block's shared memory, what scratch may use
  u32 array_cache_bytes;   // of that, what cached arrays may use
  u32 stage_shared_bytes;  // of that, what a stage's `SharedMemory` has
  u32 exchange_bytes;      // of the longest array that is exchanged
  u32 exchange_set_words;
  u32 slices;       // the most in any lane, or 0
  u32 slice_bytes;  // of scratch that the inputs of one take
  u32 first_block;  // in its grid
  u32 stage_count;
  u32 last_results;  // the stages that give one
  u32 snapshot_bytes;
  u32 snapshot_count;
  u32 traits;
  u32 in_rings;
  u32 out_rings;
  u32 lanes;
  u32 replicas;
  u32 units;
  u32 multi_block_from;  // samples; a team's first unit works on a shorter range alone

  HEADRACE_FN u32 teams() const { return replicas * lanes; }
};

// A role's config is its traits and the modes of its rings. The CPU reads them from the layout.
struct RuntimeConfig {
  static constexpr u32 most_in_rings = max_input_ports;
  static constexpr u32 most_out_rings = max_out_rings;
  static constexpr bool may_be_multi_block = true;

  HEADRACE_FN bool has(u32 trait) const { return (role_layout.traits & trait) != 0; }
  HEADRACE_FN u32 units() const { return role_layout.units; }
  // Whether several units each run the stages, and exchange.
  HEADRACE_FN bool is_mirrored() const { return has(Trait::exchanges) && units() > 1; }
  HEADRACE_FN u32 in_rings() const { return role_layout.in_rings; }
  HEADRACE_FN u32 out_rings() const { return role_layout.out_rings; }
  HEADRACE_FN RingMode in_mode(u32 i) const { return in_views[i].mode; }
  HEADRACE_FN RingMode out_mode(u32 i) const { return out_views[i].mode; }

  const RoleLayout& role_layout;
  const RingView* in_views;
  const RingView* out_views;
};

// A `RingMode`, as the kernel's generated text spells it.
template <u8 Kind, u8 Full, u8 Use, u8 Port, bool IsRemote, bool HasRemoteBody, bool IsNarrow>
struct CompiledMode {
  HEADRACE_FN static constexpr RingMode get() {
    return {RingKind(Kind), WhenFull(Full), InputUse(Use), Port, IsRemote, HasRemoteBody, IsNarrow};
  }
};

template <class... Each>
struct CompiledModes {
  static constexpr u32 count = sizeof...(Each);

  HEADRACE_FN static constexpr RingMode at([[maybe_unused]] u32 index) {
    [[maybe_unused]] u32 i = 0;
    RingMode mode{};
    ((mode = i++ == index ? Each::get() : mode), ...);
    return mode;
  }
};

// On the GPU they are constants, so its code holds only what the role uses. `ExchangingUnits` is 1
// unless the role exchanges.
template <u32 Traits, u32 ExchangingUnits, class InRings, class OutRings>
struct CompiledConfig {
  static constexpr u32 most_in_rings = InRings::count;
  static constexpr u32 most_out_rings = greater(OutRings::count, 1U);
  static constexpr bool may_be_multi_block = (Traits & Trait::multi_block) != 0;

  HEADRACE_FN static constexpr bool has(u32 trait) { return (Traits & trait) != 0; }
  HEADRACE_FN u32 units() const { return may_be_multi_block ? role_layout.units : ExchangingUnits; }
  HEADRACE_FN static constexpr bool is_mirrored() { return ExchangingUnits > 1; }
  HEADRACE_FN static constexpr u32 in_rings() { return InRings::count; }
  HEADRACE_FN static constexpr u32 out_rings() { return OutRings::count; }
  HEADRACE_FN static constexpr RingMode in_mode(u32 i) { return InRings::at(i); }
  HEADRACE_FN static constexpr RingMode out_mode(u32 i) { return OutRings::at(i); }

  const RoleLayout& role_layout;
  const RingView* in_views;
  const RingView* out_views;
};

// A head is sent whole, however few values ride in it, so packing reads this far past them.
inline constexpr u32 scratch_slack = max_head_words * sizeof(u64);

}  // namespace headrace::detail
