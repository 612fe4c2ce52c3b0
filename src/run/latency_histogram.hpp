// Counts that one thread keeps and any thread reads.
#pragma once

#include <array>
#include <atomic>
#include <headrace/counters.hpp>
#include <headrace/detail/platform/arithmetic.hpp>
#include <utility>
#include <vector>

namespace headrace::detail {

// With one writer, adding needs no locked instruction. A count guards no other data.
class Count {
 public:
  void add(u64 amount) { set(get() + amount); }
  void set(u64 value) { value_.store(value, std::memory_order_relaxed); }
  u64 get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<u64> value_ = 0;
};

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
