// Everything that the teams of one role need to know, as the host lays it out.
//
//   word     lives in      writer                  readers
//   Tally    host memory   the team's first thread   the host
//
// A tally guards no data: the host waits for the records themselves.
#pragma once

#include <headrace/detail/engine/stage_call.hpp>
#include <headrace/detail/ring/ring_reader.hpp>
#include <headrace/detail/ring/ring_writer.hpp>

namespace headrace::detail {

inline constexpr u32 max_outlets = 32;

// Bits of a role's traits. The GPU's code is compiled for them.
struct Trait {
  static constexpr u32 wide = 1;           // a team has several units
  static constexpr u32 ranged = 2;         // a stage has ranges
  static constexpr u32 sent_ranges = 4;    // which each record brings
  static constexpr u32 live = 8;           // a parameter can change
  static constexpr u32 near_only = 16;     // all scratch fits in shared memory
  static constexpr u32 raw = 32;           // the stage is one of relays.hpp
  static constexpr u32 uneven = 64;        // records in and records out do not pair up
  static constexpr u32 feeds_join = 128;   // it is raw, and a join waits to hear of each record
  static constexpr u32 split = 256;        // each lane has a fixed share of every record
  static constexpr u32 holds = 512;        // arrays are copied into shared memory
  static constexpr u32 near_state = 1024;  // the state lies in shared memory during a lease
};

// What a team, or one of the host's ends, has done.
struct alignas(line_bytes) Tally {
  static constexpr u64 ended = u64{1} << 63;
  static constexpr u64 worked = 1;
  static constexpr u64 has_more = 2;

  u64 produced;  // the position of the first record not sent whole, and `ended`
  u64 version;   // of the newest record that it has seen
  u64 dropped;   // records that found no room, or samples that wait for their window
  u64 parting;   // how a stepwise lease ended: `worked` and `has_more`
  u64 left;      // the number of the last lease that it has left
  u64 consumed[max_input_ports];  // these two only if the role is uneven
  u64 skipped[max_input_ports];
};

// What a team carries from one lease to the next, besides its places in the rings.
struct alignas(16) Progress {
  u64 produced;
  u64 version;
  u64 snapshot;  // see `Snapshots`
  u64 previous;  // the sequence number after the last record's
  u64 dropped;
  u32 range;       // the next of the record's ranges that falls to this team
  u32 taken;       // a bit for each input that the record in hand came from
  u32 late_flags;  // for the next record, of those that were not sent
  bool sending;    // the stages have run, and the rest describes what follows once all is sent
  bool last;       // this team has no more to do for the record
  bool emits;
  bool repeats;
  bool ends;
  bool ended;
};

// One call of a role's stages, as a team's first unit hands it to the others.
template <u32 Inlets, u32 Outlets>
struct alignas(16) Job {
  enum class Action : u8 { leave, pass, run };

  u64 snapshot;
  Range range;
  u32 number;  // the range's place in its list
  u32 pieces;  // how many that has
  u32 flags;
  u32 leading;  // the input whose header the outputs get
  Action action;
  u32 in_slots[Inlets];
  u32 out_slots[Outlets];
};

inline constexpr u32 job_bytes = sizeof(Job<max_input_ports, max_outlets>);

// A role has `replicas * lanes` teams of `units` blocks or CPU threads each, numbered replica by
// replica. What the pointers lead to is there once for each team, up to `state`.
struct Wiring {
  Tally* tallies;
  Progress* progress;
  InletPlace* inlet_places;
  OutletPlace* outlet_places;
  LoneWord* barriers;
  u8* boards;   // `Board::bytes(units)`
  u8* jobs;     // `job_bytes`
  u8* scratch;  // `scratch_bytes`
  u8* spills;   // room for a block's shared memory, if the role writes to a queue
  u8* state;    // starts with the records that delays hold
  const u64* versions;
  const u8* snapshots;
  const Share* shares;  // by lane, then by link
  JournalView journal;
  u64 scratch_bytes;
  u64 state_bytes;
  u32 near_bytes;  // of a block's shared memory, what scratch may use
  u32 hold_bytes;  // of that, what arrays may
  u32 links;
  u32 snapshot_bytes;
  u32 snapshot_count;
  u32 traits;
  u32 inlets;
  u32 outlets;
  u32 lanes;
  u32 replicas;
  u32 units;
  u32 wide_from;  // a team's first unit takes a range of fewer samples alone

  HEADRACE_FN u32 teams() const { return replicas * lanes; }
};

// A role's form is its traits and the kinds of its ends. The CPU reads them from the wiring.
struct WiredForm {
  static constexpr u32 most_inlets = max_input_ports;
  static constexpr u32 most_outlets = max_outlets;
  static constexpr bool may_be_wide = true;

  HEADRACE_FN bool has(u32 trait) const { return (wiring.traits & trait) != 0; }
  HEADRACE_FN u32 inlets() const { return wiring.inlets; }
  HEADRACE_FN u32 outlets() const { return wiring.outlets; }
  HEADRACE_FN u32 inlet_kind(u32 i) const { return inlet_rings[i].kind; }
  HEADRACE_FN u32 outlet_kind(u32 i) const { return outlet_rings[i].kind; }

  const Wiring& wiring;
  const RingView* inlet_rings;
  const RingView* outlet_rings;
};

template <u32... Each>
struct Kinds {
  static constexpr u32 count = sizeof...(Each);

  HEADRACE_FN static constexpr u32 at([[maybe_unused]] u32 index) {
    [[maybe_unused]] u32 i = 0;
    u32 kind = 0;
    ((kind = i++ == index ? Each : kind), ...);
    return kind;
  }
};

// The GPU's are constants, so its code holds only what the role uses.
template <u32 Traits, class Inlets, class Outlets>
struct CompiledForm {
  static constexpr u32 most_inlets = Inlets::count;
  static constexpr u32 most_outlets = greater(Outlets::count, 1U);
  static constexpr bool may_be_wide = (Traits & Trait::wide) != 0;

  HEADRACE_FN static constexpr bool has(u32 trait) { return (Traits & trait) != 0; }
  HEADRACE_FN static constexpr u32 inlets() { return Inlets::count; }
  HEADRACE_FN static constexpr u32 outlets() { return Outlets::count; }
  HEADRACE_FN static constexpr u32 inlet_kind(u32 i) { return Inlets::at(i); }
  HEADRACE_FN static constexpr u32 outlet_kind(u32 i) { return Outlets::at(i); }

  const Wiring& wiring;
  const RingView* inlet_rings;
  const RingView* outlet_rings;
};

// A head is sent whole, however few values ride in it, so packing reads this far past them.
inline constexpr u32 scratch_slack = max_head_words * sizeof(u64);

}  // namespace headrace::detail
