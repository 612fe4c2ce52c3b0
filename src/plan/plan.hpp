// A plan: a checked graph whose stages are fused into roles, placed, and joined by rings.
#pragma once

#include <functional>
#include <headrace/detail/engine/role_layout.hpp>
#include <vector>

#include "graph/checked_graph.hpp"
#include "ring/ring_layout.hpp"

namespace headrace::detail {

// Bounds the shared memory that a kernel of built-in stages declares, unless one chooses its
// threads. A capacity leaves it out.
inline constexpr u32 engine_shared_bytes = 2048;
// CUDA's limit for all that a kernel declares.
inline constexpr u32 max_static_shared_bytes = 48 * 1024;

// What a processor has to offer. A unit is a GPU block or a CPU thread.
struct Capacity {
  u32 units = 1;              // that the planner may spend
  u32 most_units = 1;         // that the roles may need, or be given by the user
  u32 samples_per_unit = 1;   // a longer range is worth a team of several units
  u32 samples_per_lane = 1;   // a record with more to read is worth several lanes
  u32 replica_units = 1;      // replicas are added until a role has about this many units
  u32 samples_per_share = 1;  // a split role has a lane for each this many
  u32 spare_units = 0;        // that may be spent to keep a matrix in shared memory
  u32 shared_bytes = 0;       // of a block's shared memory; 0 on the CPU
  u32 feeders = 0;  // if not 0, a device runs stages' OpenCL bodies, fed by this many threads each
  u32 side_grids = 0;          // that it can run beside the first, for side branches
  u32 cluster_blocks = 0;      // the most in a cluster
  bool has_bulk_copy = false;  // a block can fetch from the host while it works
  u32 slice_bytes = 0;         // a lane whose share takes more scratch works in slices; 0 for never

  bool is_gpu() const { return shared_bytes != 0; }
};

// A plan's GPUs are numbered from 1, and 0 stands for the CPU.
struct Machine {
  struct Gpu {
    Capacity capacity;
    u32 device = 0;
    std::vector<u32> peers = {};  // the GPUs into whose memory it can write
  };

  Capacity cpu;
  std::vector<Gpu> gpus = {};  // the first is the run's own

  const Capacity& capacity(u32 gpu) const { return gpu == 0 ? cpu : gpus.at(gpu - 1).capacity; }
};

// The roles that share a lease: one kernel's blocks, or the CPU's threads.
struct GridPlan {
  u32 gpu = 0;
  u32 cluster_blocks = 1;
};

// One end of a ring.
struct EndPlan {
  u32 ring;
  u32 number;  // a reader's place among the ring's readers, or the port that a writer sends
};

// A chain of stages that one kind of team runs, or a source or sink on the host.
struct RolePlan {
  std::vector<u32> nodes;
  std::vector<EndPlan> in_rings;  // by port
  std::vector<EndPlan> out_rings;
  u32 gpu = 0;
  u32 grid = 0;
  u32 records_gpu = 0;        // for a launched node or a sink: the GPU that its records lie on
  bool offloaded = false;     // it has one stage, and each replica's thread feeds a device
  std::optional<u32> ranged;  // the node that has ranges
  Placement requested;
  u32 requested_threads = 0;  // these two by its stages, or 0
  u32 requested_blocks = 0;
  std::vector<u32> boundaries;  // if it is split: see `LaneSplit`
  u32 wanted_lanes = 1;         // likewise

  // It searches whole records, by one kernel whatever their length.
  bool takes_any_length = false;
  u64 work_per_unit = 0;  // in one call, as `LaneSplit::work` counts it
  bool warp = false;      // a GPU unit is one warp, not a block
  u32 units = 1;          // in a team
  u32 threads = 1;        // in a unit
  u32 lanes = 1;
  u32 replicas = 1;
  u32 multi_block_from = 0;
  u32 traits = 0;
  u32 snapshot_bytes = 0;
  u64 scratch_bytes = 0;  // these as in `RoleLayout`
  u32 shared_bytes = 0;
  u32 array_cache_bytes = 0;
  u32 stage_shared_bytes = 0;
  u32 exchange_bytes = 0;
  u32 broadcast_bytes = 0;  // by all units together
  u32 slices = 0;
  u32 slice_bytes = 0;
  std::vector<LaneShare> shares;  // by lane; then the whole share and each slice; then by stage

  bool on_gpu() const { return gpu != 0; }
  // Where it best finds its records.
  u32 home() const { return on_gpu() ? gpu : records_gpu; }
  u32 teams() const { return lanes * replicas; }
  u32 all_units() const { return teams() * units; }
  bool has(u32 trait) const { return (traits & trait) != 0; }
  bool is_mirrored() const { return has(Trait::exchanges) && units > 1; }
  // For each stage of a split role. Slices count from 1, and a lane with fewer repeats its last.
  const LaneShare* shares_of(u32 lane, u32 slice = 0) const {
    return has(Trait::split) ? &shares[(lane * (1 + slices) + slice) * nodes.size()] : nullptr;
  }
  // How many copies of its stages' state there are.
  u32 states() const { return is_mirrored() ? units : has(Trait::split) ? lanes : 1; }
};

struct RingPlan {
  struct Reader {
    u32 role;
    u32 in_ring;
  };

  u32 writer = 0;
  std::vector<Reader> readers;
  Format format;
  RingSpec spec;

  bool is_lossy() const { return spec.mode.when_full != WhenFull::wait; }
};

// Each role comes after those that feed it, except through a delay.
struct Plan {
  CheckedGraph checked;
  std::vector<RolePlan> roles;
  std::vector<RingPlan> rings;
  std::vector<u32> devices;  // of each GPU, from the first
  // The CPU's, then each GPU's first, which has that GPU's number, and then those of side branches.
  std::vector<GridPlan> grids;
  u64 start = 0;  // the first position in every ring

  const CheckedNode& first_node(const RolePlan& role) const { return checked.nodes[role.nodes[0]]; }
  const NodeInput& input_of(RingPlan::Reader reader) const {
    return first_node(roles[reader.role]).inputs[reader.in_ring];
  }
  // Whether teams run the role, as they do all but sources and sinks.
  bool is_staged(const RolePlan& role) const { return first_node(role).has_stage(); }
  // Headrace's own stages keep to their memory, and end however long a record takes them.
  bool has_users_stage(const RolePlan& role) const;
  // Such as "scale + peaks".
  std::string name_of(const RolePlan& role) const;
  u32 branch_of(const RolePlan& role) const { return first_node(role).branch; }
  // The same, except that a relay, which is part of the branch before it, serves the one after.
  u32 branch_served_by(u32 role) const;
  u32 gpus() const { return u32(devices.size()); }
  u32 units_on(u32 grid) const;
  // The roles of a GPU's grid, in the order of their blocks. Teams that are clusters come first.
  std::vector<u32> roles_in(u32 grid) const;
  RingMode in_mode(const RolePlan& role, u32 in_ring) const;
  RingMode out_mode(const RolePlan& role, u32 out_ring) const;
  // The threads in each block of a grid. Those that a block's role has no use for exit at once.
  u32 block_threads(u32 grid) const;
  // The dynamic shared memory of each block, besides what the kernel declares.
  u32 shared_bytes(u32 grid) const;
};

// The bytes that a stage and its `StageHeader` take in a snapshot.
u32 stage_bytes(const BoundStage& stage);

// Whether a record of this size fits in a slot's head, and so travels stamped.
inline bool rides_in_head(u64 bytes) { return words_for(sizeof(Head) + bytes) <= max_head_words; }

// Whether a role must see every record, and so has no replicas.
bool must_be_serial(const CheckedGraph& checked, const RolePlan& role);

// Throws `InputError`. `fuse` is for the connections that do not say.
Plan make_plan(CheckedGraph checked, const Machine& machine, bool fuse);

// The same, with room in each block for the `__shared__` variables of users' stages.
// `static_shared_bytes` compiles a grid's kernel, and tells how much that declares.
Plan make_fitting_plan(const CheckedGraph& checked, Machine machine, bool fuse,
                       const std::function<u32(const Plan&, u32 grid)>& static_shared_bytes);

// The steps of `make_plan`, in order.
void fuse_and_place(Plan& plan, const Machine& machine, bool fuse);
void form_grids(Plan& plan, const Machine& machine);
void form_rings(Plan& plan, const Machine& machine);
void form_teams(Plan& plan, const Machine& machine);
void choose_threads(Plan& plan);
void form_clusters(Plan& plan, const Machine& machine);
void lay_out_rings(Plan& plan);

}  // namespace headrace::detail
