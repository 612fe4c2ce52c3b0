// The ring that a sink reads in one plan, and what that plan counts of it.
#pragma once

#include <memory>

#include "backend/plan_layout.hpp"
#include "ring/record_reader.hpp"
#include "run/branches.hpp"
#include "run/single_writer_count.hpp"

namespace headrace::detail {

// In its team counters, `dropped` counts the absent records that it has passed over.
class SinkRing {
 public:
  SinkRing(std::shared_ptr<PlanLayout> plan_layout, u32 role, std::shared_ptr<Branches> branches);

  // For the reader's thread. `take` gives the next record or marker, if it is there, and throws
  // `Error`. `open` is told how many results the sink has had from earlier rings.
  void open(u64 earlier_results) { earlier_results_ = earlier_results; }
  const ReceivedRecord* take();
  void count_absent() { store_release(&team_counters_.dropped, ++absent_); }
  void count_passed_over() {
    store_release(&team_counters_.skipped[0], reader->skipped() + ++passed_over_);
  }
  bool is_past_limit() const {
    return team_counters_.consumed[0] > limit_.load(std::memory_order_relaxed);
  }

  // Any thread may call the rest.
  void fail(const std::exception_ptr& error) const { branches_->fail(branch_, error); }
  bool has_failed() const { return branches_->has_failed(branch_); }
  bool is_on_side_branch() const { return branch_ != 0; }
  // Results that are not finished by now are never handed out.
  void take_nothing_later() { limit_ = layout->produced(plan.writer); }
  bool has_ended() const { return layout->is_retired || layout->ended(plan.writer); }
  // Whether so many records wait, or as many as can.
  bool has(u32 count) const;
  u64 unread() const;
  // The records that it has given, and of those the results that were not passed over.
  u64 taken() const;
  u64 results() const { return taken() - std::min(taken(), read(team_counters_.dropped)); }
  // Its share of the results that the sink has delivered in all.
  u64 share_of(u64 delivered) const {
    return std::min(delivered - std::min<u64>(delivered, earlier_results_), results());
  }

  const std::shared_ptr<PlanLayout> layout;
  const RingPlan& plan;
  const std::unique_ptr<RecordReader> reader;
  Count is_busy;  // from a result until the reader comes back for more

 private:
  static u64 read(const u64& word) { return load_acquire<Scope::system>(&word); }

  std::shared_ptr<Branches> branches_;
  u32 branch_;
  TeamCounters& team_counters_;
  std::atomic<u64> earlier_results_ = never;
  std::atomic<u64> limit_ = never;  // the position after the last result to hand out
  u64 collected_ = 0;
  u64 absent_ = 0;
  u64 passed_over_ = 0;  // after they were collected
};

}  // namespace headrace::detail
