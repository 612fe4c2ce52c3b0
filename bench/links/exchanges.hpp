// Records of words that go from one process to another. Each has its number in its first and
// last word.
#pragma once

#include <cstdint>
#include <span>

#include "measure.hpp"

namespace headrace::bench {

struct Exchange {
  const char* transports;
  std::uint32_t words;
  std::uint32_t count;

  std::uint64_t bytes() const { return words * sizeof(std::uint64_t); }
  // These go first, and are not timed.
  std::uint32_t warm_up() const { return count / 5; }
};

inline void stamp(std::span<std::uint64_t> record, std::uint64_t number) {
  record.front() = record.back() = number;
}

inline bool has_stamp(std::span<const std::uint64_t> record, std::uint64_t number) {
  return record.front() == number && record.back() == number;
}

// As fast as they go, timed at the receiver.
Measurement stream_by_headrace(const Exchange& exchange);
Measurement stream_by_ucx(const Exchange& exchange);
// One at a time, until its number has come back.
Measurement trips_by_headrace(const Exchange& exchange);
Measurement trips_by_ucx(const Exchange& exchange);

// The digitizer's whole records, searched by workers that have one thread for it each.
Measurement shared_out(unsigned workers, const char* transports, std::uint32_t count);

}  // namespace headrace::bench
