// A histogram of latencies, which one thread fills and any thread reads.
#pragma once

#include <array>
#include <headrace/counters.hpp>
#include <headrace/detail/platform/arithmetic.hpp>
#include <utility>
#include <vector>

#include "run/single_writer_count.hpp"

namespace headrace::detail {

// Latencies in constant memory: 64 buckets for each doubling.
class LatencyHistogram {
 public:
  void add(Duration latency);
  void add(const LatencyHistogram& other);
  Latency summary() const;
  // The middle and the count of each bucket that is not empty, in rising order.
  std::vector<std::pair<Duration, u64>> buckets() const;

 private:
  static constexpr u32 precision_bits = 6;

  Duration middle_of(u64 index) const;

  std::array<Count, 64 << precision_bits> buckets_;
  Count max_ns_;
};

}  // namespace headrace::detail
