// Plays records into a node of type `shm` or `udp` in another process, as `headrace feed` does.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <headrace/counters.hpp>
#include <headrace/detail/stage/dtype_table.hpp>
#include <headrace/value.hpp>
#include <optional>
#include <span>
#include <string>

namespace headrace {

// Records that a function makes, without end.
struct Simulator {
  Dtype dtype;
  Shape shape;
  // The slot is aligned to 128 bytes, and still holds an older record or zeros.
  std::function<void(std::uint64_t number, std::span<std::byte> slot)> fill;
};

struct FeedOptions {
  std::uint64_t records = UINT64_MAX;  // at most, with those that are lost
  bool keep_open = false;              // leaves the stream for another producer
  std::optional<Simulator> simulator = {};
  std::function<void(const std::string& line)> log = {};
  // A `udp` node's settings for the layout of its packets. With them, the name is its address.
  std::optional<Settings> packets = {};
};

// `input` has the settings of a `file` node, or for a simulator at most its `period`. Waits for an
// `shm` node's run, and returns soon after `stopping` is set. It counts `records` and `lost`.
// Throws `InputError`, or `Error` if the run stops first.
Counters feed(const std::string& name, const Settings& input, const FeedOptions& options,
              const std::atomic<bool>& stopping);

}  // namespace headrace
