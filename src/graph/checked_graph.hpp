// A pipeline whose ports, types and shapes have been checked. It knows no back end.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/bound_stage.hpp"

namespace headrace::detail {

// Where a source's records lie, if not in its ring.
enum class BufferPlace : u8 { none, host, gpu };

// What a source will deliver.
struct SourceSpec {
  std::string node;
  Format format;
  u64 first_sequence = 0;
  u32 max_ranges = 0;          // that a record may bring
  u32 max_range_length = 0;    // 0 for the whole record
  std::optional<u64> records;  // at most, where that is known
  bool can_wait = false;       // a full ring costs it nothing
  BufferPlace buffers = BufferPlace::none;
  bool untrusted = false;  // another process can change a buffer that is being read
  u64 resume_from = 0;     // lower numbers belong to an earlier run, which this one continues
};

// Where an input comes from.
struct NodeInput {
  u32 node = 0;
  u32 port = 0;
  ConnectionOptions options;  // its window has become a node of its own
  std::string name;           // of the user's connection
  u32 line = 0;

  bool is_lossy() const { return options.policy != Policy::block; }
  bool is_held() const { return options.hold; }
  bool is_joined() const { return !options.delay && !options.hold; }
};

// What a stage's ranges may come to, now or after a change.
struct RangeLimits {
  u32 count = 0;
  u32 length = 0;
  u32 lead = 0;
  u64 values = 0;  // that all of them yield together
};

inline constexpr u64 max_exchanged_bytes = u64{256} << 20;

// What a stage asks of the engine for its longest input or range.
struct StageRequirements {
  // A team does this much in the time that a sample takes to fetch and handle.
  static constexpr u32 operations_per_sample = 16;
  static constexpr u32 array_bytes_per_sample = 64;

  std::vector<u32> capacities;  // of each output
  StageMemory memory = {};
  u32 kept_size = 0;
  u32 items = 0;
  std::vector<u32> planes = {};  // of each output
  // What its arithmetic and its matrices cost, as the samples that are handled in that time.
  u64 work = 0;
};

// One rewindowing of a stream, from records of `size` into windows of `length` that start `hop`
// apart.
struct Windowing {
  u64 first_sequence;  // of the records that come in
  u32 size;
  u32 length;
  u32 hop;

  bool operator==(const Windowing&) const = default;
};

// Marks a source or a sink that stands for other processes.
struct LinkInfo {
  u32 link_stream = 0;
  u32 senders = 1;
  bool comes_back = false;  // this process has counted these records where they left it
};

struct CheckedNode {
  // A relay and a rewindow are connection stages: the planner puts them into a connection for its
  // `policy` and its `window`.
  enum class Kind : u8 { source, stage, relay, rewindow, sink };

  Kind kind = Kind::stage;
  std::string name;
  std::string type;
  std::vector<NodeInput> inputs;
  std::vector<Format> outputs;
  SourceSpec source_spec;
  BoundStage stage;
  StageRequirements requirements;
  RangeLimits range_limits;
  std::optional<u32> ranges_from;  // the source whose records bring this stage's ranges
  bool is_copy = false;            // that the planner has put in
  bool feeds_join = false;         // for a connection stage or a link
  bool takes_from_gpu = false;     // for a sink: its results stay in a GPU's memory
  std::optional<LinkInfo> link;

  // Nodes with the same `windowings` number their records alike. Those with the same `origin` also
  // have exactly the same records.
  std::vector<Windowing> windowings;
  u64 first_sequence = 0;
  u64 resume_from = 0;  // its sources', in the numbers of its own records
  u32 origin = 0;
  bool is_uneven = false;  // its inputs' records and its own do not pair up
  u32 component = 0;       // the same for all nodes that connections join, other than by `hold`
  u32 branch = 0;          // see side_branches.hpp

  bool is_connection_stage() const { return kind == Kind::relay || kind == Kind::rewindow; }
  bool has_gpu_buffers() const { return takes_from_gpu || source_spec.buffers == BufferPlace::gpu; }
  // The first of the inputs that set its pace.
  const NodeInput& pace() const { return *std::ranges::find_if(inputs, &NodeInput::is_joined); }
  bool has_stage() const { return kind != Kind::source && kind != Kind::sink; }
};

// Each node comes after those that feed it, except through a delay or a copy.
struct CheckedGraph {
  std::vector<CheckedNode> nodes;
  u32 branches = 1;

  const Format& format_of(const NodeInput& input) const {
    return nodes[input.node].outputs[input.port];
  }
  // Of a node's first input.
  RecordShape shape_into(const CheckedNode& node) const {
    return format_of(node.inputs[0]).shape.shape();
  }
  // The node that has this name and type, if there is one.
  std::optional<u32> find(const std::string& name, const std::string& type) const;
  // How many inputs an output feeds.
  u32 readers_of(u32 node, u32 port) const;
  // Whether all that the node's component gives ends in held inputs of others.
  bool only_feeds_holds(u32 node) const;
};

// For each node, a number that it shares with those that inputs join it to, where `joins` holds.
std::vector<u32> connected_groups(const CheckedGraph& checked,
                                  const std::function<bool(const NodeInput&)>& joins);

// All throw `InputError`. A stage's inputs must be set, except that a delay's may come later.
void add_source(CheckedGraph& checked, SourceSpec source_spec, std::string type);
void add_stage(CheckedGraph& checked, BoundStage stage, std::vector<NodeInput> inputs);
void add_sink(CheckedGraph& checked, std::string name, std::string type, NodeInput input);
// Puts in the nodes that a connection's window and policy need, and returns the input as it comes
// from the last of them. `alone` says that the output feeds nothing else.
NodeInput prepare_input(CheckedGraph& checked, NodeInput input, bool alone);
// Finishes the graph, and checks what depends on all of it.
void complete(CheckedGraph& checked);
// The new stage has the old one's ports and formats.
void replace_stage(CheckedGraph& checked, u32 node, BoundStage stage);
// Puts a stage that only copies before a node of a complete graph. It comes last in the list.
void add_copy_before(CheckedGraph& checked, u32 node);

}  // namespace headrace::detail
