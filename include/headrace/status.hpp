// The status codes of the hot path, and the types and constants of time.
#pragma once

#include <chrono>
#include <cstdint>

namespace headrace {

// What a call on the hot path answers. Those calls never throw.
enum class Status : std::uint8_t {
  ok,
  full,     // no slot came free in time
  empty,    // no result came in time
  ended,    // the stream is closed or the run stopped; a reader has had every result
  failed,   // the run has failed, and `Run::stop` throws the reason
  invalid,  // a record of the wrong size, bad ranges, a publish without a claim, or a bad buffer
};

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

// As a timeout: wait until the run ends. As a lease: never hand the GPU back.
inline constexpr Duration forever = Duration::max();

inline constexpr Duration default_stop_timeout = std::chrono::milliseconds(100);

}  // namespace headrace
