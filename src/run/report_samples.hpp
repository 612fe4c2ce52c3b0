// Keeps copies of the first records of a stream, and of some spread over all of it, for the report.
#pragma once

#include <headrace/detail/stage/record.hpp>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/memory.hpp"

namespace headrace::detail {

struct ReportSample {
  u64 sequence;
  std::vector<Range> ranges;  // that are read of it, where they are known
  std::vector<u8> values;     // its start, if it is too long
  u64 whole_bytes;
};

class ReportSamples {
 public:
  static constexpr u64 most_records = 8;
  static constexpr u64 most_bytes = u64{64} << 20;

  static constexpr u64 most_in_series = 256;
  static constexpr u64 most_series_bytes = u64{32} << 20;

  struct Kept {
    std::vector<std::shared_ptr<const ReportSample>> first;
    // Every `stride`th record. Whenever it is full, it gives up each other one.
    std::vector<std::shared_ptr<const ReportSample>> series;
    u64 stride = 1;
  };

  // `team_memory` is the memory that holds the records.
  ReportSamples(std::shared_ptr<const TeamMemory> team_memory, bool keeps_series)
      : team_memory_(std::move(team_memory)), keeps_series_(keeps_series) {}

  // These two are for the stream's thread, which for a series asks once for each record. A record
  // that cannot be copied is left out.
  bool wants_next() { return ++seen_, wants_first_ || is_in_series(); }
  void keep(u64 sequence, std::span<const Range> ranges, const u8* values, u64 bytes) noexcept;

  // For any thread.
  Kept kept() const;

 private:
  bool is_in_series() const { return keeps_series_ && ((seen_ - 1) & (kept_.stride - 1)) == 0; }

  std::shared_ptr<const TeamMemory> team_memory_;
  bool keeps_series_;
  bool wants_first_ = true;
  u64 seen_ = 0;
  u64 bytes_ = 0;
  mutable std::mutex mutex_;  // never held across a copy
  Kept kept_;
};

}  // namespace headrace::detail
