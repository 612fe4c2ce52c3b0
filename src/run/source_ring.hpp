// The ring that a source writes in one plan, and what that plan counts of it.
#pragma once

#include <memory>

#include "ring/record_writer.hpp"
#include "run/parameter_versions.hpp"
#include "run/single_writer_count.hpp"

namespace headrace::detail {

// Its `SourceEndpoint` writes it from `open` until `close`. Any thread may call the other
// functions.
class SourceRing {
 public:
  SourceRing(std::shared_ptr<PlanLayout> plan_layout, u32 source,
             std::shared_ptr<ParameterVersions> parameter_versions);

  void open() { state_ = State::open; }
  // `reasons` are `Marker::failure`, `Marker::cut` or none.
  void close(u32 reasons) noexcept;
  // Does so once the ring is closed and has a free slot, and otherwise nothing.
  void send_end_marker() noexcept;

  bool is_open() const { return state_ == State::open; }
  bool is_closed() const { return state_ >= State::closed; }
  // How many records it has taken, and how many of those no reader needs any more.
  u64 produced() const { return layout->produced(role) - layout->plan.start; }
  u64 released() const {
    return layout->is_retired ? produced() : writer.released() - layout->plan.start;
  }

  const std::shared_ptr<PlanLayout> layout;
  const std::shared_ptr<ParameterVersions> versions;
  const u32 role;
  const RingPlan& plan;
  TeamCounters& team_counters;
  RecordWriter writer;
  Memory spare;                     // stands in for the slot of a record that will be dropped
  std::optional<u32> takes_ranges;  // the reader that records bring ranges for
  u64 version = never;              // of the last record
  std::vector<RangesRead> ranges_read;
  u64 first_position = 0;  // among all of the source's records
  Count withdrawn;         // records given up after a strip

 private:
  enum class State : u8 { unopened, open, closed, ending, ended };

  std::atomic<State> state_ = State::unopened;
  u32 end_reasons_ = 0;
};

}  // namespace headrace::detail
