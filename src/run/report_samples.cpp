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
  if (wants_first_) kept_.first.push_back(report_sample);
  wants_first_ &= kept_.first.size() < most_records && bytes_ + bytes <= most_bytes;
  if (!is_in_series()) return;
  auto& series = kept_.series;
  series.push_back(report_sample);
  keeps_series_ = 3 * bytes <= most_series_bytes;
  if (series.size() <= most_in_series && (series.size() + 1) * bytes <= most_series_bytes) return;
  for (u64 i = 0; 2 * i < series.size(); ++i) series[i] = series[2 * i];
  series.resize(divide_up<u64>(series.size(), 2));
  kept_.stride *= 2;
} catch (const std::exception&) {
  wants_first_ = keeps_series_ = false;
}

ReportSamples::Kept ReportSamples::kept() const {
  const std::scoped_lock lock(mutex_);
  return kept_;
}

}  // namespace headrace::detail
