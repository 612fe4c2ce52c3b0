// Copies records for the report, within its limits of count and size.
#include "run/report_samples.hpp"

#include <algorithm>

namespace headrace::detail {

void ReportSamples::keep(u64 sequence, std::span<const Range> ranges, const u8* values,
                         u64 bytes) noexcept try {
  std::vector<u8> copy(std::min(bytes, most_bytes));
  if (!copy.empty()) team_memory_->read(copy.data(), values, copy.size());
  auto report_sample = std::make_shared<const ReportSample>(
      ReportSample{sequence, {ranges.begin(), ranges.end()}, std::move(copy), bytes});
  bytes_ += bytes;
  const std::scoped_lock lock(mutex_);
  kept_.push_back(std::move(report_sample));
  wants_more_ = kept_.size() < most_records && bytes_ + bytes <= most_bytes;
} catch (const std::exception&) {
  wants_more_ = false;
}

std::vector<std::shared_ptr<const ReportSample>> ReportSamples::all() const {
  const std::scoped_lock lock(mutex_);
  return kept_;
}

}  // namespace headrace::detail
