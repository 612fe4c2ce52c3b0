// The host's end of a source's ring: waits for free slots, and gives each record its sequence
// number and its version of the parameters.
#pragma once

#include <headrace/buffers.hpp>
#include <memory>

#include "ring/record_writer.hpp"
#include "run/parameter_versions.hpp"
#include "run/report_samples.hpp"
#include "run/run_state.hpp"
#include "run/single_writer_count.hpp"

namespace headrace::detail {

class alignas(line_bytes) SourceEndpoint final : public WriterCore {
 public:
  SourceEndpoint(std::shared_ptr<PlanLayout> layout, u32 role,
                 std::shared_ptr<ParameterVersions> versions, std::shared_ptr<RunState> run_state,
                 u32 spins, std::shared_ptr<ReportSamples> report_samples);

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
    sequence_ = sequence;
    payload_ = payload;
  }
  // Sends all the records of a buffer that has been checked, or none. It does not wait.
  Status lend(const Buffer& buffer, u64 stride) noexcept;

  // For a link, which tracks the free slots itself and fills them out of order. The first record
  // has slot 0. `values` may be the slot's body, and in a ring of buffers they stay where they are.
  u8* body(u32 slot) const { return ring_.body(slot); }
  void forward(Head head, const u8* values) noexcept;
  // `reasons` are `Marker::failure`, `Marker::cut` or none.
  void close_as(u32 reasons) noexcept {
    end_reasons_ = reasons;
    close();
  }

  // Any thread may call these. `send_end_marker` does so once the stream is closed and the ring has
  // a free slot, and otherwise does nothing.
  void close() noexcept override;
  void send_end_marker() noexcept;
  bool has(u32 count) const noexcept override;
  void fail(std::exception_ptr error) noexcept override { run_state_->fail(std::move(error)); }
  // `Status::ok` while it takes records.
  Status stream_status() const;
  // Positions in the ring.
  u64 produced() const {
    return load_acquire<Scope::system>(&team_counters_.produced) & ~TeamCounters::ended;
  }
  u64 released() const { return ring_.released(); }
  u32 depth() const { return ring_plan_.spec.depth; }
  u64 record_bytes() const { return ring_.record_bytes(); }
  const SourceSpec& source_spec() const { return source_spec_; }
  u64 incomplete() const { return incomplete_.get(); }
  bool is_closed() const { return closed_; }
  // It is closed, and no record is on its way in.
  bool has_sent_all() const { return closed_ && ring_lock_ != RingLock::held; }
  u64 given_up() const { return given_up_.get(); }
  u64 withdrawn() const { return withdrawn_.get(); }

 private:
  // A try-lock: the thread that sets it to `held` may use the ring. It stays `sealed` once the end
  // marker is sent.
  enum class RingLock : u8 { free, held, sealed };

  Status lock_ring();
  void unlock_ring() { ring_lock_.store(RingLock::free, std::memory_order_release); }
  // On `Status::ok` the ring is locked, and `dropping_` says whether the record has a slot.
  Status lock_with_free_slot(Duration timeout);
  void refresh_version();
  bool prepare(const Metadata& metadata);
  std::span<const Range> ranges_for(u32 reader, const Metadata& metadata) const;
  void fill(const u8* record, const Metadata& metadata) const;
  bool wants_report_sample() const {
    return report_samples_ && report_samples_->wants_next() && !dropping_;
  }
  void keep_report_sample(const u8* record, const Metadata& metadata) const;
  void send(const Metadata& metadata, const u8* address = nullptr);

  std::shared_ptr<PlanLayout> layout_;
  std::shared_ptr<ParameterVersions> versions_;
  std::shared_ptr<RunState> run_state_;
  std::shared_ptr<ReportSamples> report_samples_;  // null unless there is to be a report
  u32 role_;
  u32 spins_;
  const SourceSpec& source_spec_;
  const RingPlan& ring_plan_;
  TeamCounters& team_counters_;
  RecordWriter ring_;
  Memory spare_;                     // stands in for the slot of a record that will be dropped
  std::optional<u32> takes_ranges_;  // the reader that records bring ranges for

  std::atomic<RingLock> ring_lock_ = RingLock::free;
  std::atomic<bool> closed_ = false;
  u32 end_reasons_ = 0;  // set before `closed_`
  u64 sequence_;
  Payload payload_;
  u64 version_ = never;
  std::vector<RangesRead> ranges_read_;
  u32 flags_ = 0;
  bool claimed_ = false;
  bool dropping_ = false;
  bool in_strips_ = false;  // the claimed record has been begun
  Count incomplete_;
  Count given_up_;
  Count withdrawn_;  // given up after a strip
};

}  // namespace headrace::detail
