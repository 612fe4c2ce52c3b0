// The digitizer workloads' records, and their right answers.
#pragma once

#include <cstdint>
#include <headrace/detail/stage/record.hpp>
#include <headrace/stages/peaks/peak.hpp>
#include <span>
#include <vector>

namespace headrace::bench {

class DaqRecords {
 public:
  static constexpr i32 min_height = 200;
  static constexpr i32 min_prominence = 150;
  static constexpr i32 min_width = 2;

  explicit DaqRecords(std::vector<Range> ranges);
  // Records of another size, or with another number of pulses in all.
  DaqRecords(std::vector<Range> ranges, u32 samples, u32 pulses);

  const std::vector<Range>& ranges() const { return ranges_; }
  u32 samples() const { return u32(records_[0].size()); }
  u64 bytes() const { return samples() * sizeof(i32); }
  u32 pulses() const { return pulses_; }

  // Writes the ranges of record `number`. `slot` is aligned to 16 bytes.
  void write(u64 number, i32* slot) const;

  // Compares index, height, prominence and width with those of a plain serial search.
  bool are_right(u64 number, std::span<const Peak> peaks, i32 height = min_height) const;

 private:
  std::vector<Range> ranges_;
  u32 pulses_;
  std::vector<std::vector<i32>> records_;
  std::vector<std::vector<Peak>> answers_;
};

}  // namespace headrace::bench
