// Sources and sinks, as a run sees them. Each works on a thread of its own, through the same writer
// or reader that a user would hold, and throws to report an error.
#pragma once

#include <atomic>
#include <functional>
#include <headrace/buffers.hpp>
#include <headrace/counters.hpp>
#include <headrace/reader.hpp>
#include <map>
#include <set>
#include <string>

#include "graph/checked_graph.hpp"
#include "plan/plan.hpp"
#include "run/link_interface.hpp"
#include "run/single_writer_count.hpp"
#include "run/startup.hpp"

namespace headrace::detail {

// What a run offers a node that does its own waiting.
struct NodeContext {
  u32 spins = 0;  // for a `DeadlineWait`
  Log log;
};

struct Source {
  SourceSpec source_spec;
  std::string path;  // of the file that it reads, if any
  // A source has one of these two: `lend` if its spec has `buffers`, and otherwise `play`. Each
  // returns at the stream's end, or soon after `stopping` is set. A source that the user writes has
  // neither.
  std::function<void(const Buffers& buffers, const std::atomic<bool>& stopping,
                     const NodeContext& node_context)>
      lend = {};
  std::function<void(SourceEndpoint& end, const std::atomic<bool>& stopping,
                     const NodeContext& node_context)>
      play = {};
  // Set if the stream has an end. Says in words how far into it so many records reach, or nothing
  // if they reach the end.
  std::function<std::optional<std::string>(u64 records)> describe_cut = {};
  // Adds what only the source can count. Any thread may call it.
  std::function<void(Counters& counters)> count = {};
  std::string identity = {};  // the same for nodes of one type with the same settings

  bool is_users() const { return !lend && !play; }
};

// What a sink's thread and its run share.
struct Delivery {
  Count records;                     // whose results have been written whole
  std::atomic<bool> urgent = false;  // the stop's timeout has passed: wait for nothing
  NodeContext node_context;
};

// A sink's output took nothing more before the stop. On a side branch that is no failure.
class StalledOutput : public Error {
 public:
  using Error::Error;
};

struct Sink {
  using Drain = std::function<void(const Reader<std::byte>& reader, Delivery& delivery)>;

  std::string node;
  std::string path;  // of the file that it writes, if any
  // Called once all else is ready, so that a refused run overwrites nothing. Empty where the user
  // reads.
  std::function<Drain(const Format& format)> open;
  // Called for every sink before any is opened. Acquires the file without changing it, and throws
  // what `open` would. The results of records before `resume_from` are to stay in it.
  std::function<void(const Format& format, u64 resume_from)> prepare = {};
  // Called before `prepare` and `open`, for a sink that counts its results only once another
  // process takes them.
  std::function<void(std::shared_ptr<SinkEndpoint> end)> attach = {};
  std::vector<u8> park = {};  // the values that it delivers last, if any
  std::string identity = {};  // as a source's
};

// What a new pipeline can take over from the plan that is running.
struct Predecessor {
  const CheckedGraph& checked;
  std::vector<StageValues> live_values;  // by node
  std::map<std::string, Source> sources = {};
  std::map<std::string, Sink> sinks = {};
  std::function<Capacity(const Placement&)> capacity = {};
};

// A checked pipeline, with its sources open.
struct AssembledPipeline {
  CheckedGraph checked;
  std::map<u32, Source> sources;  // both by node
  std::map<u32, Sink> sinks;
  std::set<std::string> kept_ends;  // that the running plan has open already
  std::shared_ptr<Links> links;     // null unless there are other processes
  bool ends_sooner_on_cpu = false;  // so `auto` leaves the GPU alone
  // These stop sinks from overwriting the files that were read, until every process has started.
  std::vector<std::shared_ptr<void>> read_locks;
};

}  // namespace headrace::detail
