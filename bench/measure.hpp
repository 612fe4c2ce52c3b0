// How every variant is timed.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <headrace/error.hpp>
#include <headrace/status.hpp>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace headrace::bench {

inline constexpr Duration wait_limit = std::chrono::seconds(10);

struct Percentiles {
  double p50_us;
  double p99_us;
  double p999_us;
  double max_us;
};

struct Measurement {
  std::uint64_t records = 0;
  std::uint64_t lost = 0;
  std::optional<Percentiles> latency = {};
  std::optional<double> gb_per_s = {};
  std::optional<double> memory_mb = {};       // that the process has gained by the last record
  std::optional<std::uint64_t> changes = {};  // of parameters, or of the pipeline
};

inline void require(bool holds, const char* fault) {
  if (!holds) throw Error(std::string("the benchmark failed: ") + fault);
}

inline Measurement from_latencies(std::vector<Duration> times, std::uint64_t lost = 0) {
  require(!times.empty(), "no record was answered");
  std::sort(times.begin(), times.end());
  const auto at = [&](double share) {
    return double(times[std::size_t(share * double(times.size() - 1))].count()) / 1000;
  };
  return {times.size() + lost, lost, Percentiles{at(0.5), at(0.99), at(0.999), at(1)}};
}

inline Measurement from_throughput(std::uint64_t records, std::uint64_t record_bytes,
                                   Duration time) {
  return {records, 0, {}, double(records * record_bytes) / double(time.count())};
}

inline double resident_mb() {
  std::uint64_t mapped = 0;
  std::uint64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return double(resident) * getpagesize() / 1e6;
}

inline void spin_until(Clock::time_point due) {
  while (Clock::now() < due) {
  }
}

inline std::uint32_t trips_to_warm_up(std::uint32_t count) { return std::min(count / 5, 200U); }

// Times `trip(i, start)` for i from 1, after a warm-up. `prepare(i)` and `is_right(i)` are not
// timed. A random pause keeps the host from locking phase with a polling loop.
template <class Prepare, class Trip, class IsRight>
Measurement time_trips(std::uint32_t count, Prepare prepare, Trip trip, IsRight is_right) {
  const std::uint32_t warm_up = trips_to_warm_up(count);
  std::minstd_rand random(count);
  std::vector<Duration> times(count + warm_up);
  for (std::uint32_t i = 1; i <= times.size(); ++i) {
    prepare(i);
    spin_until(Clock::now() + Duration(2000 + random() % 3000));
    const Clock::time_point start = Clock::now();
    trip(i, start);
    times[i - 1] = Clock::now() - start;
    require(is_right(i), "a result is wrong");
  }
  return from_latencies({times.begin() + warm_up, times.end()});
}

}  // namespace headrace::bench
