// Keeps copies of the first records of a stream, for the report.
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

  // `team_memory` is the memory that holds the records.
  explicit ReportSamples(std::shared_ptr<const TeamMemory> team_memory)
      : team_memory_(std::move(team_memory)) {}

  // These two are for the stream's thread. A record that cannot be copied is left out.
  bool wants_more() const { return wants_more_; }
  void keep(u64 sequence, std::span<const Range> ranges, const u8* values, u64 bytes) noexcept;

  // For any thread.
  std::vector<std::shared_ptr<const ReportSample>> all() const;

 private:
  std::shared_ptr<const TeamMemory> team_memory_;
  bool wants_more_ = true;
  u64 bytes_ = 0;
  mutable std::mutex mutex_;  // never held across a copy
  std::vector<std::shared_ptr<const ReportSample>> kept_;
};

}  // namespace headrace::detail
