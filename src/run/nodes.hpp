// Sources and sinks, as a run sees them. Each works on a thread of its own, through the same writer
// or reader that a user would hold, and throws to report an error.
#pragma once

#include <atomic>
#include <functional>
#include <headrace/buffers.hpp>
#include <headrace/reader.hpp>
#include <map>
#include <string>

#include "plan/network.hpp"
#include "run/counts.hpp"
#include "run/links.hpp"

namespace headrace::detail {

using Log = std::function<void(const std::string& line)>;

// What a run offers a node that does its own waiting.
struct Services {
  u32 spins = 0;  // for a `Patience`
  Log log;
};

struct Source {
  Supply supply;
  std::string path;  // of the file that it reads, if any
  // Both return at the stream's end, or soon after `stopping` is set. The first is for a supply
  // with `buffers`. Where the user writes, there is neither.
  std::function<void(const Buffers& buffers, const std::atomic<bool>& stopping,
                     const Services& services)>
      lend = {};
  std::function<void(SourceEnd& end, const std::atomic<bool>& stopping, const Services& services)>
      play = {};
  // Set where the supply's format is known only once another process has announced it.
  std::function<Format(const Log& log)> await_format = {};
  // Set where the stream has an end. Says how far so many records reach, unless that is the end.
  std::function<std::optional<std::string>(u64 records)> describe_cut = {};

  bool is_users() const { return !lend && !play; }
};

struct Delivery {
  Count records;                     // whose results have been written whole
  std::atomic<bool> urgent = false;  // the stop's timeout has passed: wait for nothing
  Services services;
};

struct Sink {
  using Drain = std::function<void(const Reader<std::byte>& reader, Delivery& delivery)>;

  std::string node;
  std::string path;  // of the file that it writes, if any
  // Called once all else is ready, so that a refused run overwrites nothing. Empty where the user
  // reads.
  std::function<Drain(const Format& format)> open;
  // Called for every sink before any is opened. Throws what `open` would.
  std::function<void(const Format& format)> check = {};
};

// A checked pipeline, with its sources open.
struct Assembly {
  Network network;
  std::map<u32, Source> sources;  // both by node
  std::map<u32, Sink> sinks;
  std::shared_ptr<Links> links;  // null unless there are other processes
};

}  // namespace headrace::detail
