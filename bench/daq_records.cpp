// Generates the digitizer's records, and finds their peaks by a plain serial search.
#include "daq_records.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <utility>

#include "dma.hpp"
#include "simulated_digitizer.hpp"

namespace headrace::bench {
namespace {

// The lowest sample between a maximum and the next higher one, or the end.
i32 base_of(std::span<const i32> x, i64 index, i64 step) {
  i32 base = x[index];
  for (i64 i = index; i >= 0 && i < std::ssize(x) && x[i] <= x[index]; i += step) {
    base = std::min(base, x[i]);
  }
  return base;
}

double crossing_of(std::span<const i32> x, i64 index, i64 step, double level) {
  while (x[index] > level) index += step;
  return double(index) - double(step) * (level - x[index]) / (x[index - step] - x[index]);
}

void search(const std::vector<i32>& record, Range range, std::vector<Peak>& peaks) {
  const std::span x = std::span(record).subspan(range.first, range.size());
  for (i64 start = 1; start + 1 < std::ssize(x); ++start) {
    if (x[start] < DaqRecords::min_height || x[start - 1] >= x[start]) continue;
    i64 end = start + 1;
    while (end + 1 < std::ssize(x) && x[end] == x[start]) ++end;
    if (x[end] >= x[start]) continue;

    Peak peak{};
    const i64 index = (start + end - 1) / 2;
    peak.index = range.first + index;
    peak.height = x[index];
    peak.prominence = peak.height - std::max(base_of(x, index, -1), base_of(x, index, 1));
    const double level = peak.height - peak.prominence / 2;
    peak.width = crossing_of(x, index, 1, level) - crossing_of(x, index, -1, level);
    if (peak.prominence >= DaqRecords::min_prominence && peak.width >= DaqRecords::min_width) {
      peaks.push_back(peak);
    }
  }
}

}  // namespace

DaqRecords::DaqRecords(std::vector<Range> ranges)
    : DaqRecords(std::move(ranges), digitizer::samples, digitizer::pulses) {}

DaqRecords::DaqRecords(std::vector<Range> ranges, u32 samples, u32 pulses)
    : ranges_(std::move(ranges)), pulses_(pulses), answers_(rotation) {
  // One core would take seconds over the noise of long records.
  const std::launch policy =
      samples > digitizer::samples ? std::launch::async : std::launch::deferred;
  std::vector<std::future<std::vector<i32>>> made;
  for (u32 number = 0; number < rotation; ++number) {
    made.push_back(std::async(policy, digitizer::record, number, samples, pulses));
  }
  for (u32 number = 0; number < rotation; ++number) {
    records_.push_back(made[number].get());
    for (const Range range : ranges_) search(records_[number], range, answers_[number]);
  }
}

void DaqRecords::write(u64 number, i32* slot) const {
  constexpr u32 line = 16;
  for (const Range range : ranges_) {
    const u32 first = range.first / line * line;
    copy_as_dma(slot + first, &records_[number % rotation][first],
                round_up(range.last + 1, line) - first);
  }
  finish_dma();
}

bool DaqRecords::are_right(u64 number, std::span<const Peak> peaks, i32 height) const {
  auto found = peaks.begin();
  for (const Peak& peak : answers_[number % rotation]) {
    if (peak.height < height) continue;
    if (found == peaks.end() || found->index != peak.index || found->height != peak.height ||
        found->prominence != peak.prominence || !(std::abs(found->width - peak.width) < 1e-9)) {
      return false;
    }
    ++found;
  }
  return found == peaks.end();
}

}  // namespace headrace::bench
