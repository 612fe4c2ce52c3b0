// The host's end of a source: waits for free slots, and gives each record its sequence number and
// its version of the parameters. It outlasts a plan, and moves on to the next one's ring at a cut.
#pragma once

#include <deque>
#include <headrace/buffers.hpp>
#include <memory>
#include <mutex>

#include "run/report_samples.hpp"
#include "run/run_state.hpp"
#include "run/source_ring.hpp"

namespace headrace::detail {

class alignas(line_bytes) SourceEndpoint final : public WriterCore {
 public:
  // The records from the number `at` on go to `next`, with numbers from `first` at least. With no
  // `next`, the source ends there.
  struct Cut {
    u64 at;
    std::shared_ptr<SourceRing> next;
    u64 first;
  };

  SourceEndpoint(std::shared_ptr<SourceRing> ring, std::shared_ptr<RunState> run_state, u32 spins,
                 std::shared_ptr<ReportSamples> report_samples);

  Slot<std::byte> claim(Duration timeout) noexcept override;
  Status publish(const Metadata& metadata) noexcept override;
  Status publish_strip(std::size_t bytes) noexcept override;
  Status push(std::span<const std::byte> record, const Metadata& metadata,
              Duration timeout) noexcept override;
  void count_lost() noexcept override;
  // `count_lost` for any number of records, none of which has been begun.
  void skip_lost(u64 count) noexcept;
  // Gives the next record the number, count and flags that it had in an earlier run. Numbers rise,
  // and those that are passed over count as nothing.
  void restore(u64 sequence, const Payload& payload) {
    sequence_.set(sequence);
    payload_ = payload;
  }
  // Sends all the records of a buffer that has been checked, or none. It does not wait.
  Status lend(const Buffer& buffer, u64 stride) noexcept;

  // For a link, which has one plan, tracks the free slots itself and fills them out of order. The
  // first record has slot 0. `values` may be the slot's body, and in a ring of buffers they stay
  // where they are.
  u8* body(u32 slot) const { return ring_->writer.body(slot); }
  void forward(Head head, const u8* values) noexcept;
  // `reasons` are `Marker::failure` or none.
  void close_as(u32 reasons) noexcept {
    end_reasons_ = reasons;
    close();
  }

  // For the thread that rewires. `hold` keeps the writer out until `resume`, and returns the number
  // of the first record that it has not begun.
  u64 hold() noexcept;
  void resume(Cut cut) noexcept;
  // For a source that has sent nothing: its numbers start from `first` at least.
  void start_from(u64 first) { skipped_ += first - std::min(first, number()); }

  // Any thread may call these. `catch_up` makes a cut or a close that is due, unless the writer is
  // at work, and returns whether no cut is left.
  void close() noexcept override;
  bool catch_up() noexcept;
  bool has(u32 count) const noexcept override;
  void fail(std::exception_ptr error) noexcept override { run_state_->fail(std::move(error)); }
  // `Status::ok` while it takes records.
  Status stream_status() const;
  // Positions, which go on from ring to ring.
  u64 produced() const { return produced_.get(); }
  u64 released() const;
  u32 depth() const { return depth_.load(std::memory_order_relaxed); }
  u64 record_bytes() const { return record_bytes_; }
  const SourceSpec& source_spec() const { return source_spec_; }
  bool is_closed() const { return closed_; }
  u64 incomplete() const { return incomplete_.get(); }
  u64 given_up() const { return given_up_.get(); }
  // All records that it has had, lost ones too.
  u64 offered() const { return produced() - start_ + dropped_.get() + given_up(); }

 private:
  u64 number() const { return sequence_.get() + skipped_; }
  bool try_lock() { return !is_locked_.exchange(true); }
  void lock();
  void unlock() { is_locked_.store(false, std::memory_order_release); }
  // On `Status::ok` the lock is held.
  Status lock_if_open();
  // So it is here, and `dropping_` says whether the record has a slot.
  Status lock_with_free_slot(Duration timeout);
  bool is_cut_due() const { return cut_ && !in_strips_ && number() >= cut_->at; }
  void make_cut();
  void refresh_version();
  bool prepare(const Metadata& metadata);
  std::span<const Range> ranges_for(u32 reader, const Metadata& metadata) const;
  u8* claimed_slot() const;
  void fill(const u8* record, const Metadata& metadata) const;
  bool wants_report_sample() const {
    return report_samples_ && report_samples_->wants_next() && !dropping_;
  }
  void keep_report_sample(const u8* record, const Metadata& metadata) const;
  void send(const Metadata& metadata, const u8* address = nullptr);
  void put_in_ring(const Head& head, std::span<const Range> ranges, const u8* address);

  std::shared_ptr<RunState> run_state_;
  std::shared_ptr<ReportSamples> report_samples_;  // null unless there is to be a report
  u32 spins_;
  const SourceSpec source_spec_;
  const u64 record_bytes_;
  const u64 start_;

  // The thread that has set this may use the ring and what follows. Others hold it only briefly.
  std::atomic<bool> is_locked_ = false;
  std::shared_ptr<SourceRing> ring_;
  std::optional<Cut> cut_;
  u64 skipped_ = 0;  // numbers that cuts have passed over
  bool claimed_ = false;
  bool dropping_ = false;
  bool in_strips_ = false;  // the claimed record has been begun
  Memory earlier_slot_;     // that was claimed before a cut

  // The writer's own.
  Count sequence_;
  Payload payload_;
  u32 flags_ = 0;

  std::atomic<bool> closed_ = false;
  std::atomic<u32> end_reasons_ = 0;
  std::atomic<u32> depth_;
  Count produced_;
  Count dropped_;
  Count incomplete_;
  Count given_up_;

  alignas(line_bytes) mutable std::mutex mutex_;  // for the next, and to change `ring_`
  // Earlier rings whose readers may still have the user's buffers.
  mutable std::deque<std::shared_ptr<const SourceRing>> lending_rings_;
};

}  // namespace headrace::detail
