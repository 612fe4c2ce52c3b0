// What a run has counted: records, losses, latency, and where each node's time went.
#pragma once

#include <cstdint>
#include <headrace/status.hpp>
#include <string>
#include <vector>

namespace headrace {

// From a record's timestamp until its whole result was taken. Percentiles are within 1%.
struct Latency {
  Duration p50{};
  Duration p99{};
  Duration p999{};
  Duration max{};
};

struct ConnectionCounters {
  std::string name;            // such as "filter -> display"
  std::uint64_t dropped = 0;   // by its policy, or for want of a partner at a join
  std::uint64_t leftover = 0;  // samples after its last whole window
};

// Of the nodes of type `udp`.
struct PacketCounters {
  std::uint64_t received = 0;    // of any kind
  std::uint64_t lost = 0;        // missing when their record was given up on
  std::uint64_t late = 0;        // that came after that
  std::uint64_t repeated = 0;    // that had come before
  std::uint64_t foreign = 0;     // from another sender, of a wrong size, or with a wild number
  std::uint64_t overflowed = 0;  // that the system dropped, as when the socket's buffer was full
  std::uint64_t restarts = 0;    // of the sender's count
};

// The times are estimates, from a look at the rings about once a millisecond. They add up to
// `Counters::elapsed`.
struct NodeCounters {
  std::string name;
  std::string type;
  std::string fused_into;      // the node whose team also runs this one, and has the same figures
  std::uint64_t records = 0;   // that it has sent on, or for a sink taken
  std::uint64_t lost = 0;      // that a source gave up, or that were dropped on the way to the node
  std::uint64_t waiting = 0;   // in the fullest ring before it, or in a source's own
  std::uint64_t capacity = 0;  // of that ring; 0 if it counts bytes, not records
  Duration starved{};          // with no record to work on
  Duration blocked{};          // with no room for its result
  Duration working{};
  // The sum of the times that records have waited for it or been in it, which soon outgrows a
  // `Duration`. Divided by `records`, it is the node's mean share of the latency.
  std::chrono::duration<double> residence{};
  Latency latency;  // of a sink's results
};

// Once a run has stopped, `records == answered + dropped + lost`.
struct Counters {
  std::uint64_t records = 0;     // that the sources had
  std::uint64_t answered = 0;    // with whole results: ready to take, written, or filtered out
  std::uint64_t dropped = 0;     // that connections kept from every sink, as they were told to
  std::uint64_t lost = 0;        // given up by a source, or unanswered at the stop
  std::uint64_t incomplete = 0;  // that a source flagged so; they are still answered
  std::uint64_t leases = 0;      // begun so far
  PacketCounters packets;

  // Of the results taken so far, at all sinks:
  std::uint64_t filtered = 0;   // records that a stage or a join left without a result
  std::uint64_t values = 0;     // such as peaks
  std::uint64_t omitted = 0;    // values that a cap left out
  std::uint64_t with_nan = 0;   // results flagged `RecordFlag::has_nan`
  std::uint64_t saturated = 0;  // results flagged `RecordFlag::saturated`
  std::uint64_t partial = 0;    // results flagged `RecordFlag::partial`
  std::uint64_t late = 0;       // results that missed the run's deadline
  Latency latency;

  // Each connection that drops, keeps the latest, cuts windows, or joins streams that may differ.
  std::vector<ConnectionCounters> connections;

  Duration elapsed{};  // since the start, until the stop
  // Each node comes after those that feed it. The nodes that the planner adds are among them.
  std::vector<NodeCounters> nodes;
};

// One line. docs/reference/watching.md gives the keys.
std::string to_json(const Counters& counters);

}  // namespace headrace
