// Fuses stages into roles, and chooses each role's processor and whether it is split.
#include <algorithm>
#include <headrace/detail/engine/parameter_snapshots.hpp>

#include "base/settings.hpp"
#include "plan/lane_split.hpp"
#include "plan/plan.hpp"

namespace headrace::detail {
namespace {

using Kind = CheckedNode::Kind;

// A snapshot lies in a block's shared memory.
constexpr u32 max_snapshot_bytes = 32 * 1024;
// From this length, running a stage on several records at once gains more than fusing it does.
constexpr u64 long_record = 8192;
// A stage that can be cut into this many shares with no overlap is fused with those before it.
constexpr u64 enough_shares = 8;
// If a stage reads no more than 1 / `small_part` of a record, one block fetches and works through
// that before many blocks could copy the whole.
constexpr u32 small_part = 32;
// An item that is worth more lanes than this pays for the barriers of a team of several units.
constexpr u32 long_item = 8;
// This many blocks fill the bus, which leaves the rest to the stage that a copy is for.
constexpr u32 copying_lanes = 16;

// Whether its records are, whatever the machine.
bool is_on_host(const CheckedNode& node) {
  return (!node.has_stage() && !node.takes_from_gpu) ||
         node.stage.placement.backend == Processor::cpu;
}

bool is_served_by_host(const CheckedNode& node) {
  return node.takes_from_gpu || node.stage.source.launched;
}

u32 gpu_of(const CheckedNode& node, const Machine& machine) {
  if (machine.gpus.empty() || is_on_host(node)) return 0;
  const auto named =
      std::ranges::find(machine.gpus, node.stage.placement.device, &Machine::Gpu::device);
  return named == machine.gpus.end() ? 1 : u32(named - machine.gpus.begin()) + 1;
}

// A relay or a rewindow stays on the host if the whole connection does. Otherwise it joins the
// first of the connection's ends that is on a GPU, so that what it drops goes no further.
void place_connection_stages(CheckedGraph& checked) {
  for (const CheckedNode& node : checked.nodes) {
    if (node.is_connection_stage()) continue;
    for (const NodeInput& input : node.inputs) {
      std::vector<u32> between;
      u32 from = input.node;
      for (; checked.nodes[from].is_connection_stage(); from = checked.nodes[from].inputs[0].node) {
        between.push_back(from);
      }
      if (checked.nodes[from].source_spec.buffers == BufferPlace::gpu) continue;
      const CheckedNode& host = is_on_host(checked.nodes[from]) ? node : checked.nodes[from];
      for (const u32 index : between) {
        Placement& placement = checked.nodes[index].stage.placement;
        placement.device = host.stage.placement.device;
        if (is_on_host(host)) placement.backend = Processor::cpu;
      }
    }
  }
}

// Empty if the two contradict each other.
std::optional<Placement> merged(Placement a, const Placement& b) {
  bool agree = true;
  const auto merge = [&]<class T>(T& mine, T theirs) {
    agree &= mine == T{} || theirs == T{} || mine == theirs;
    mine = std::max(mine, theirs);
  };
  merge(a.team, b.team);
  merge(a.team_size, b.team_size);
  merge(a.lanes, b.lanes);
  merge(a.replicas, b.replicas);
  agree &= a.team != TeamKind::warp || a.team_size <= 1;
  return agree ? std::optional(a) : std::nullopt;
}

u32 requested_lanes(const CheckedGraph& checked, const std::vector<u32>& nodes) {
  u32 lanes = 0;
  for (const u32 node : nodes) lanes = std::max(lanes, checked.nodes[node].stage.placement.lanes);
  return lanes;
}

// Whether a chain does better with lanes than with one team of several units. It does not if a few
// long items would leave most units idle.
bool suits_lanes(const CheckedGraph& checked, const std::vector<u32>& nodes,
                 const Capacity& capacity) {
  if (!LaneSplit::is_possible(checked, nodes)) return false;
  const LaneSplit lane_split(checked, nodes);
  const auto has_one_unit = [&](u32 node) {
    return checked.nodes[node].stage.placement.team_size == 1;
  };
  return requested_lanes(checked, nodes) != 0 || std::ranges::any_of(nodes, has_one_unit) ||
         2 * lane_split.items() > capacity.units ||
         lane_split.work() / lane_split.items() <= u64{long_item} * capacity.samples_per_share;
}

// How many lanes a chain is worth, or is asked to have. 1 if it is not to be split.
u64 shares_in(const CheckedGraph& checked, const std::vector<u32>& nodes,
              const Capacity& capacity) {
  if (!suits_lanes(checked, nodes, capacity)) return 1;
  if (const u32 requested = requested_lanes(checked, nodes); requested != 0) return requested;
  return std::clamp<u64>(LaneSplit(checked, nodes).work() / capacity.samples_per_share, 1,
                         std::max(capacity.units, capacity.spare_units));
}

// Whether that many lanes of a stage would read much the same input, and enough of it to matter.
bool overlaps(const CheckedGraph& checked, u32 node, u64 shares) {
  const LaneSplit lane_split(checked, {node});
  const u32 size = checked.shape_into(checked.nodes[node]).size();
  return size - lane_split.unread() > size / small_part &&
         lane_split.boundaries(true).size() <= std::min(shares, enough_shares);
}

// Whether a GPU's lanes would each fetch their own part of the node's input across the bus.
bool is_fetched(const CheckedGraph& checked, const CheckedNode& node, bool on_gpu) {
  const NodeInput& input = node.inputs[0];
  return on_gpu && is_on_host(checked.nodes[input.node]) &&
         !rides_in_head(checked.format_of(input).bytes());
}

// Decides whether a stage may join the role before it, and whether that pays.
class Fuser {
 public:
  Fuser(const Plan& plan, const RolePlan& role, u32 next)
      : checked_(plan.checked),
        role_(role),
        next_(checked_.nodes[next]),
        input_(next_.inputs[0]),
        joined_(role.nodes) {
    joined_.push_back(next);
  }

  // Why the stage cannot join the role, if it cannot.
  const char* obstacle(u32 gpu) const {
    const CheckedNode& before = checked_.nodes[input_.node];
    const StageFacts& facts = next_.stage.facts;
    if (before.kind != Kind::stage || next_.kind != Kind::stage) {
      return "only two stages fuse, with no `window` or `policy` between them";
    }
    if (before.stage.source.launched || next_.stage.source.launched)
      return "a launched node has a thread of its own";
    if (next_.inputs.size() > 1) return "a stage with several inputs starts a chain";
    if (before.outputs.size() > 1 || checked_.readers_of(input_.node, 0) > 1) {
      return "a stage with several outputs or readers ends a chain";
    }
    if (input_.options.depth != 0) return "a `depth` asks for a ring";
    if (role_.on_gpu() != (gpu != 0)) return "their `backend` differs";
    if (role_.gpu != gpu) return "their `device` differs";
    const std::optional<Placement> requested = merged(role_.requested, next_.stage.placement);
    if (!requested) return "their teams differ";
    const bool has_own_teams = requested->replicas > 1 ||
                               (requested->lanes > 1 && !LaneSplit::is_possible(checked_, joined_));
    if (has_own_teams && (next_.stage.keeps_state() || is_serial())) {
      return "one has `replicas` or `lanes`, and the other must take each record in turn";
    }
    if (requested->lanes > 1 && !role_.ranged && !next_.stage.has_ranges &&
        !LaneSplit::is_possible(checked_, joined_)) {
      return "one has `lanes`, and the other cannot work on part of a record";
    }
    if (facts.threads != 0 && role_.requested_threads != 0 &&
        facts.threads != role_.requested_threads) {
      return "they ask for different numbers of threads";
    }
    if (requested->team == TeamKind::warp &&
        std::max(facts.threads, role_.requested_threads) != 0) {
      return "their teams differ";
    }
    if (clashes_with_exchange()) {
      return "a stage that exchanges fuses only with those that take no Exchange and no Context, "
             "and are not cuda_only";
    }
    if (role_.ranged && (!facts.is_map || facts.takes_index || facts.needs_shape)) {
      return "after a stage with ranges, only a map without an index fuses";
    }
    if (next_.stage.has_ranges && !only_maps()) return "before a stage with ranges, only maps fuse";
    if (role_.snapshot_bytes + stage_bytes(next_.stage) > max_snapshot_bytes) {
      return "their parameters are too large together";
    }
    return nullptr;
  }

  bool gains(const Capacity& capacity) const {
    if (costs_lanes(capacity)) return false;
    // Every block of an exchange would repeat the other stage's work, and the fetch.
    if (role_.has(Trait::exchanges) || next_.stage.facts.exchanges) {
      return std::max(checked_.format_of(input_).bytes(),
                      checked_.format_of(checked_.nodes[role_.nodes[0]].inputs[0]).bytes()) <
             long_record;
    }
    return next_.stage.facts.is_map || only_maps() || is_serial() == next_.stage.keeps_state() ||
           checked_.format_of(input_).size() < long_record;
  }

 private:
  // Each block would log the other stage's lines, or might skip a second exchanging stage alone.
  bool clashes_with_exchange() const {
    const auto exchanges = [&](u32 node) { return checked_.nodes[node].stage.facts.exchanges; };
    const auto is_special = [&](u32 node) {
      const StageFacts& facts = checked_.nodes[node].stage.facts;
      return facts.exchanges || facts.takes_context || facts.is_cuda_only;
    };
    return std::ranges::any_of(joined_, exchanges) &&
           std::ranges::count_if(joined_, is_special) > 1;
  }

  // Whether fusing would keep the role from being split among lanes. Maps alone do as well with a
  // multi-block team.
  bool costs_lanes(const Capacity& capacity) const {
    const bool is_divisible = next_.stage.facts.is_divisible;
    if (only_maps() && !is_divisible) return false;
    const u64 shares = std::max(shares_in(checked_, role_.nodes, capacity),
                                is_divisible ? shares_in(checked_, {joined_.back()}, capacity) : 1);
    if (shares == 1) return spares_fetch() && !LaneSplit::is_possible(checked_, joined_);
    return !LaneSplit::is_possible(checked_, joined_) ||
           (is_divisible && overlaps(checked_, joined_.back(), shares));
  }

  // Whether the role, as long as it is split, leaves enough of a record unfetched to pay for a ring
  // after it.
  bool spares_fetch() const {
    return LaneSplit::is_possible(checked_, role_.nodes) &&
           is_fetched(checked_, checked_.nodes[role_.nodes[0]], role_.on_gpu()) &&
           LaneSplit(checked_, role_.nodes).unread() >= long_record;
  }

  bool only_maps() const {
    return std::ranges::all_of(role_.nodes,
                               [&](u32 node) { return checked_.nodes[node].stage.facts.is_map; });
  }

  bool is_serial() const { return must_be_serial(checked_, role_); }

  const CheckedGraph& checked_;
  const RolePlan& role_;
  const CheckedNode& next_;
  const NodeInput& input_;
  std::vector<u32> joined_;
};

void check_requested_placement(const CheckedGraph& checked, u32 index) {
  const CheckedNode& node = checked.nodes[index];
  const Placement& requested = node.stage.placement;
  if (requested.team == TeamKind::warp && requested.team_size > 1) {
    refuse(node.name, "a warp cannot span " + number_text(requested.team_size) +
                          " blocks; leave out `team` or `team_size`");
  }
  if (requested.team == TeamKind::warp && node.stage.facts.threads != 0) {
    refuse(node.name,
           "asks for " + number_text(node.stage.facts.threads) + " threads; leave out `team`");
  }
  if (requested.lanes > 1 && !node.stage.has_ranges && !LaneSplit::is_possible(checked, {index})) {
    refuse(node.name, "cannot share a record among `lanes`; use `team_size` or `replicas`");
  }
}

// CUDA code synchronises and shares memory within a block, so it gets several only on request.
void place_cuda_only(CheckedNode& node, u32 gpu) {
  if (!node.stage.facts.is_cuda_only) return;
  Placement& placement = node.stage.placement;
  if (placement.backend == Processor::cpu) {
    refuse(node.name,
           node.type + " is cuda_only, so the CPU cannot run it; leave out its `backend`");
  }
  if (gpu == 0) {
    refuse(node.name, node.type +
                          " is cuda_only, but this run is not on CUDA; run it on an NVIDIA GPU, "
                          "with the back end cuda");
  }
  if (placement.team_size == 0 && !node.stage.facts.exchanges) placement.team_size = 1;
}

bool is_offloaded(const CheckedNode& node, const Machine& machine) {
  if (machine.cpu.feeders == 0 || node.kind != Kind::stage || is_on_host(node)) return false;
  if (node.stage.source.launched) return false;
  const BoundStage& stage = node.stage;
  const std::string cure = "; set its `backend` to cpu, or the run's to cuda or cpu";
  if (stage.facts.opencl == nullptr) {
    refuse(node.name, node.type + " has no OpenCL body" + cure);
  }
  if (stage.inputs.size() != 1 || stage.outputs.size() != 1) {
    refuse(node.name, "OpenCL runs only stages with one input and one output" + cure);
  }
  if (stage.facts.gives_last_result || stage.facts.exchanges) {
    refuse(node.name, "OpenCL runs no stage that takes a StreamEnd or an Exchange" + cure);
  }
  return true;
}

void append(RolePlan& role, u32 index, const CheckedNode& node) {
  role.nodes.push_back(index);
  role.requested = merged(role.requested, node.stage.placement).value();
  role.snapshot_bytes += stage_bytes(node.stage);
  if (role.on_gpu()) role.snapshot_bytes += node.stage.array_count * sizeof(CachedArray);
  // A connection stage has no parameters, but its counters tell which versions will never reach the
  // stages after it.
  if (node.stage.is_live || node.is_connection_stage()) role.traits |= Trait::live;
  if (node.is_connection_stage()) role.traits |= Trait::connection_stage;
  const StageFacts& facts = node.stage.facts;
  role.requested_threads = std::max(role.requested_threads, facts.threads);
  role.requested_blocks = std::max(role.requested_blocks, facts.blocks);
  if (facts.exchanges) role.traits |= Trait::exchanges;
  if (facts.gives_last_result) role.traits |= Trait::gives_last_results;
  if (facts.takes_shared_memory) role.traits |= Trait::takes_shared_memory;
  if (node.feeds_join) role.traits |= Trait::feeds_join;
  if (node.ranges_from) role.traits |= Trait::sent_ranges;
  if (!node.stage.has_ranges) return;
  role.ranged = index;
  role.traits |= Trait::ranged;
}

// A role with one lane is still split if that spares it some of a fetch, or lets it work in slices.
void split_among_lanes(const CheckedGraph& checked, RolePlan& role, Capacity capacity) {
  if (role.offloaded || !suits_lanes(checked, role.nodes, capacity)) return;
  if (checked.nodes[role.nodes[0]].is_copy) capacity.units = capacity.spare_units = copying_lanes;
  if (capacity.slice_bytes != 0) capacity.units = std::max(capacity.units, 2U);
  const LaneSplit lane_split(checked, role.nodes);
  const bool fetched = is_fetched(checked, checked.nodes[role.nodes[0]], role.on_gpu());
  const u64 shares = shares_in(checked, role.nodes, capacity);
  const bool spares = fetched && lane_split.unread() != 0;
  if (shares == 1 && !spares) return;
  role.boundaries = lane_split.boundaries(fetched);
  // Fetching the overlap of two shares twice costs less than doing without lanes.
  if (shares >= enough_shares && role.boundaries.size() <= enough_shares)
    role.boundaries = lane_split.boundaries(false);
  role.wanted_lanes = u32(std::min(shares, role.boundaries.size() - 1));
  if (role.wanted_lanes > 1 || spares)
    role.traits |= Trait::split | (role.on_gpu() ? Trait::copies_shares : 0);
}

// People try a search on files of many lengths, and should wait for the compiler once. Those who
// give ranges or a team get the kernel that suits them best.
bool takes_any_length(const CheckedGraph& checked, const RolePlan& role) {
  if (!role.on_gpu() || !role.ranged || role.has(Trait::exchanges) || role.requested_threads != 0 ||
      role.requested.team != TeamKind::automatic || role.requested.team_size != 0)
    return false;
  const CheckedNode& node = checked.nodes[*role.ranged];
  if (node.ranges_from) return false;
  const std::vector<Range>& ranges = *node.stage.values.ranges;
  return ranges.size() == 1 && ranges[0].size() == checked.format_of(node.inputs[0]).size();
}

// The role that a node fuses into, if any.
std::optional<u32> role_to_join(const Plan& plan, u32 index, u32 before, u32 gpu,
                                const Capacity& capacity, bool fuse) {
  const CheckedNode& node = plan.checked.nodes[index];
  const Fuser fuser(plan, plan.roles[before], index);
  const char* obstacle = fuser.obstacle(gpu);
  for (const NodeInput& input : node.inputs) {
    if (obstacle == nullptr || input.options.fuse != true) continue;
    refuse(input.name, std::string("cannot fuse: ") + obstacle + "; leave out `fuse`", input.line);
  }
  if (obstacle != nullptr) return std::nullopt;
  const bool fuses = node.inputs[0].options.fuse.value_or(fuse && fuser.gains(capacity));
  return fuses ? std::optional(before) : std::nullopt;
}

void begin_role(Plan& plan, u32 index, u32 gpu) {
  const CheckedNode& node = plan.checked.nodes[index];
  RolePlan& role = plan.roles.emplace_back();
  (is_served_by_host(node) ? role.records_gpu : role.gpu) = gpu;
  role.snapshot_bytes = sizeof(Snapshot);
  if (node.is_uneven) role.traits |= Trait::uneven;
  append(role, index, node);
  if (node.stage.source.launched) role.requested = {.team_size = 1, .lanes = 1, .replicas = 1};
}

// The device has its own ways to share work out, so a pipeline's settings for teams and for fusion
// mean nothing here.
void offload(RolePlan& role) {
  role.offloaded = true;
  role.requested = {.team_size = 1, .lanes = 1, .replicas = role.requested.replicas};
}

// Lanes whose parts overlap read them from the GPU's memory, so that each crosses the bus once. So
// do the blocks of an exchange, each of which reads a whole record.
bool needs_copy(const CheckedGraph& checked, u32 index, const Capacity& capacity) {
  const CheckedNode& node = checked.nodes[index];
  const u64 shares = std::min<u64>(shares_in(checked, {index}, capacity), node.requirements.items);
  if (node.inputs.size() != 1 || !is_fetched(checked, node, true)) return false;
  const Format& format = checked.format_of(node.inputs[0]);
  if (!dtype_of(format.element) || format.varies || node.is_uneven) return false;
  if (node.stage.facts.exchanges) return format.bytes() >= long_record;
  return shares > 1 && node.stage.facts.is_divisible && overlaps(checked, index, shares);
}

}  // namespace

bool must_be_serial(const CheckedGraph& checked, const RolePlan& role) {
  const auto keeps_state = [&](u32 node) { return checked.nodes[node].stage.keeps_state(); };
  return role.has(Trait::uneven) || std::ranges::any_of(role.nodes, keeps_state) ||
         !std::ranges::all_of(checked.nodes[role.nodes[0]].inputs, &NodeInput::is_joined);
}

void fuse_and_place(Plan& plan, const Machine& machine, bool fuse) {
  CheckedGraph& checked = plan.checked;
  place_connection_stages(checked);
  std::vector<u32> role_of(checked.nodes.size());
  for (u32 index = 0; index < role_of.size(); ++index) {
    check_requested_placement(checked, index);
    const u32 gpu = gpu_of(checked.nodes[index], machine);
    place_cuda_only(checked.nodes[index], gpu);
    const Capacity& capacity = machine.capacity(gpu);
    const bool offloaded = is_offloaded(checked.nodes[index], machine);
    std::optional<u32> joined;
    if (const std::vector<NodeInput>& inputs = checked.nodes[index].inputs;
        !inputs.empty() && !offloaded && !plan.roles[role_of[inputs[0].node]].offloaded) {
      joined = role_to_join(plan, index, role_of[inputs[0].node], gpu, capacity, fuse);
    }
    if (joined) {
      append(plan.roles[*joined], index, checked.nodes[index]);
    } else {
      if (gpu != 0 && !is_served_by_host(checked.nodes[index]) &&
          needs_copy(checked, index, capacity)) {
        add_copy_before(checked, index);
        begin_role(plan, u32(checked.nodes.size() - 1), gpu);
      }
      begin_role(plan, index, gpu);
      if (offloaded) offload(plan.roles.back());
    }
    role_of[index] = joined.value_or(plan.roles.size() - 1);
  }
  for (RolePlan& role : plan.roles) {
    split_among_lanes(checked, role, machine.capacity(role.gpu));
    role.takes_any_length = takes_any_length(checked, role);
  }
}

}  // namespace headrace::detail
