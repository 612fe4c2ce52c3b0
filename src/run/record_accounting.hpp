// Works out from the team counters what has become of each source's records.
#pragma once

#include <headrace/counters.hpp>
#include <optional>
#include <vector>

#include "backend/plan_layout.hpp"

namespace headrace::detail {

// What only the host knows of a role.
struct HostFacts {
  bool closed = false;           // a source sends no more
  u64 given_up = 0;              // records that a source lost before sending any part
  u64 withdrawn = 0;             // records that it lost after a strip, and sent as markers
  std::optional<u64> delivered;  // by a sink that writes its results somewhere
  bool has_full_queue = false;   // one of a sink's queues is full
  u64 words_read = 0;            // from those queues
  bool is_abandoned = false;     // it serves a side branch that the run no longer waits for
};

// One reading of all counters of a run, which may be running meanwhile.
class RecordAccounting {
 public:
  RecordAccounting(const PlanLayout& layout, std::vector<HostFacts> host);

  // Whether nothing is left to do: at all, or outside the side branches.
  bool drained(bool with_side_branches = true) const;

  // Whether the role's stages have yet to give their last results.
  bool owes_last_results(u32 role) const { return !ended_[role] && !is_flushed_[role]; }

  // How many of a source's records, counted from its first, nothing has any more work with.
  u64 finished(u32 source) const;

  // The records that a role has all its inputs for, and has not finished.
  u64 ready_for(u32 role) const;
  // An input that the role must wait for, and that has no record.
  std::optional<u32> empty_in_ring(u32 role) const;
  // A reader that the role must wait for, and whose ring is full.
  std::optional<RingPlan::Reader> full_reader(u32 role) const;
  // A measure of progress: rises with each record that the role takes, sends, delivers or gives up,
  // and with each part of a long result that it reads.
  u64 steps_of(u32 role) const;

  // Sets the counts of records, connections and nodes, less what sources gave up unsent. Once
  // `stopped`, what is under way never arrives.
  void count(Counters& counters, bool stopped) const;

 private:
  // What has become of the records in a ring, counted in those records.
  struct Outcome {
    u64 under_way = 0;  // on paths that lose nothing
    u64 dropped = 0;    // on the path that drops the fewest
  };

  struct ReadCounts {
    u64 consumed;  // these count from the start
    u64 skipped;
  };

  u64 unread(RingPlan::Reader reader) const;
  bool waits_for(RingPlan::Reader reader) const;
  u64 waiting(RingPlan::Reader reader) const;
  // `index` is a ring's in the first two, and a role's in `outcome_after`. `later` has the outcomes
  // of the rings downstream.
  u64 dropped_by(u32 index, bool stopped) const;
  Outcome outcome_of(u32 index, const std::vector<Outcome>& later, bool stopped) const;
  Outcome outcome_after(u32 index, const std::vector<Outcome>& later) const;
  // By ring.
  std::vector<Outcome> all_outcomes(bool stopped) const;
  void count_connections(Counters& counters, bool stopped) const;
  NodeCounters counters_of(u32 index, const Counters& counters) const;

  const Plan& plan_;
  std::vector<HostFacts> host_;  // all by role
  std::vector<u64> produced_;
  std::vector<u64> dropped_;
  std::vector<bool> ended_;
  std::vector<bool> is_flushed_;
  std::vector<std::vector<ReadCounts>> read_counts_;
};

}  // namespace headrace::detail
