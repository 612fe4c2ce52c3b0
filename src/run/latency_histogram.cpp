// Implements the latency histogram: its logarithmic buckets and its percentiles.
#include "run/latency_histogram.hpp"

#include <algorithm>
#include <bit>

namespace headrace::detail {

void LatencyHistogram::add(Duration latency) {
  const u64 ns = std::max<i64>(latency.count(), 0);
  const u32 shift = std::bit_width(ns >> (precision_bits + 1));
  buckets_[(u64{shift} << precision_bits) + (ns >> shift)].add(1);
  if (ns > max_ns_.get()) max_ns_.set(ns);
}

void LatencyHistogram::add(const LatencyHistogram& other) {
  for (u64 i = 0; i < buckets_.size(); ++i) buckets_[i].add(other.buckets_[i].get());
  max_ns_.set(std::max(max_ns_.get(), other.max_ns_.get()));
}

Duration LatencyHistogram::middle_of(u64 index) const {
  const u64 shift = std::max<u64>(index >> precision_bits, 1) - 1;
  const u64 middle = ((index - (shift << precision_bits)) << shift) + (u64{1} << shift) / 2;
  return Duration(std::min(middle, max_ns_.get()));
}

std::vector<std::pair<Duration, u64>> LatencyHistogram::buckets() const {
  std::vector<std::pair<Duration, u64>> filled;
  for (u64 i = 0; i < buckets_.size(); ++i) {
    if (const u64 count = buckets_[i].get(); count != 0) filled.emplace_back(middle_of(i), count);
  }
  return filled;
}

Latency LatencyHistogram::summary() const {
  u64 total = 0;
  for (const Count& bucket : buckets_) total += bucket.get();
  const auto percentile = [&](u64 per_thousand) {
    const u64 rank = divide_up<u64>(total * per_thousand, 1000);
    u64 index = 0;
    for (u64 seen = buckets_[0].get(); seen < rank;) seen += buckets_[++index].get();
    return middle_of(index);
  };
  return {percentile(500), percentile(990), percentile(999), Duration(max_ns_.get())};
}

}  // namespace headrace::detail
