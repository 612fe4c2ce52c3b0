// Fuses stages into roles, and chooses each role's processor and whether it is split.
#include <algorithm>
#include <headrace/detail/engine/parameter_snapshots.hpp>

#include "base/settings.hpp"
#include "plan/lane_split.hpp"
#include "plan/plan.hpp"

namespace headrace::detail {
namespace {

using Kind = NetworkNode::Kind;

// A snapshot lies in a block's shared memory.
constexpr u32 max_snapshot_bytes = 16 * 1024;
// From this length, running a stage on several records at once gains more than fusing it does.
constexpr u64 long_record = 8192;
// A stage that can be cut into this many shares with no overlap is fused with those before it.
constexpr u64 enough_shares = 8;
// One block fetches and works through this part of a record before many have copied all of it.
constexpr u32 small_part = 32;

bool is_on_host(const NetworkNode& node) {
  return !node.has_stage() || node.stage.placement.backend == Processor::cpu;
}

u32 grid_of(const NetworkNode& node, const Machine& machine) {
  if (machine.gpus.empty() || is_on_host(node)) return 0;
  const auto named =
      std::ranges::find(machine.gpus, node.stage.placement.device, &Machine::Gpu::device);
  return named == machine.gpus.end() ? 1 : u32(named - machine.gpus.begin()) + 1;
}

// A relay or a re-cut stays on the host if the whole connection does. Otherwise it joins the first
// of the connection's ends that is on a GPU, so that what it drops goes no further.
void place_raw_nodes(Network& network) {
  for (const NetworkNode& node : network.nodes) {
    if (node.is_raw()) continue;
    for (const Feed& feed : node.inputs) {
      std::vector<u32> between;
      u32 from = feed.node;
      for (; network.nodes[from].is_raw(); from = network.nodes[from].inputs[0].node) {
        between.push_back(from);
      }
      if (network.nodes[from].supply.buffers == BufferPlace::gpu) continue;
      const NetworkNode& host = is_on_host(network.nodes[from]) ? node : network.nodes[from];
      for (const u32 raw : between) {
        Placement& placement = network.nodes[raw].stage.placement;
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

// How many lanes a chain is worth, or is asked to have. 1 if it cannot be split.
u64 shares_in(const Network& network, const std::vector<u32>& nodes, const Capacity& capacity) {
  if (!Division::is_possible(network, nodes)) return 1;
  for (const u32 node : nodes) {
    if (const u32 wished = network.nodes[node].stage.placement.lanes; wished != 0) return wished;
  }
  return std::clamp<u64>(Division(network, nodes).work() / capacity.samples_per_share, 1,
                         std::max(capacity.units, capacity.spare_units));
}

// Whether that many lanes of a stage would read much the same input, and enough of it to matter.
bool overlaps(const Network& network, u32 node, u64 shares) {
  const Division division(network, {node});
  const u32 size = network.shape_into(network.nodes[node]).size();
  return size - division.unread() > size / small_part &&
         division.cuts(true).size() <= std::min(shares, enough_shares);
}

// Whether a GPU's lanes would each fetch their own part of the node's input across the bus.
bool is_fetched(const Network& network, const NetworkNode& node, bool on_gpu) {
  const Feed& feed = node.inputs[0];
  return on_gpu && is_on_host(network.nodes[feed.node]) &&
         !rides_in_head(network.format_of(feed).bytes());
}

class Fuser {
 public:
  Fuser(const Plan& plan, const RolePlan& role, u32 next)
      : network_(plan.network),
        role_(role),
        next_(network_.nodes[next]),
        feed_(next_.inputs[0]),
        joined_(role.nodes) {
    joined_.push_back(next);
  }

  // Why the stage cannot join the role, if it cannot.
  const char* obstacle(u32 grid) const {
    const NetworkNode& before = network_.nodes[feed_.node];
    const StageFacts& facts = next_.stage.facts;
    if (before.kind != Kind::stage || next_.kind != Kind::stage) {
      return "only two stages fuse, with no `window` or `policy` between them";
    }
    if (next_.inputs.size() > 1) return "a stage with several inputs starts a chain";
    if (before.outputs.size() > 1 || network_.readers_of(feed_.node, 0) > 1) {
      return "a stage with several outputs or readers ends a chain";
    }
    if (feed_.options.depth != 0) return "a `depth` asks for a ring";
    if (role_.on_gpu() != (grid != 0)) return "their `backend` differs";
    if (role_.grid != grid) return "their `device` differs";
    const std::optional<Placement> wish = merged(role_.wish, next_.stage.placement);
    if (!wish) return "their teams differ";
    if (std::max(wish->replicas, wish->lanes) > 1 && (next_.stage.keeps_state() || is_serial())) {
      return "one has `replicas` or `lanes`, and the other must take each record in turn";
    }
    if (wish->lanes > 1 && !role_.ranged && !next_.stage.has_ranges &&
        !Division::is_possible(network_, joined_)) {
      return "one has `lanes`, and the other cannot work on part of a record";
    }
    if (role_.ranged && (!facts.is_map || facts.takes_index || facts.needs_shape)) {
      return "after a stage with ranges, only a map without an index fuses";
    }
    if (next_.stage.has_ranges && !only_maps()) return "before a stage with ranges, only maps fuse";
    if (role_.snapshot_bytes + link_bytes(next_.stage) > max_snapshot_bytes) {
      return "their parameters are too large together";
    }
    return nullptr;
  }

  bool gains(const Capacity& capacity) const {
    if (costs_lanes(capacity)) return false;
    return next_.stage.facts.is_map || only_maps() || is_serial() == next_.stage.keeps_state() ||
           network_.format_of(feed_).size() < long_record;
  }

 private:
  // Maps alone are as well off with a wide team.
  bool costs_lanes(const Capacity& capacity) const {
    const bool is_divisible = next_.stage.facts.is_divisible;
    if (only_maps() && !is_divisible) return false;
    const u64 shares = std::max(shares_in(network_, role_.nodes, capacity),
                                is_divisible ? shares_in(network_, {joined_.back()}, capacity) : 1);
    if (shares == 1) return spares_fetch() && !Division::is_possible(network_, joined_);
    return !Division::is_possible(network_, joined_) ||
           (is_divisible && overlaps(network_, joined_.back(), shares));
  }

  // Whether the role, while it can be split, leaves enough on the host to pay for a ring.
  bool spares_fetch() const {
    return Division::is_possible(network_, role_.nodes) &&
           is_fetched(network_, network_.nodes[role_.nodes[0]], role_.on_gpu()) &&
           Division(network_, role_.nodes).unread() >= long_record;
  }

  bool only_maps() const {
    return std::ranges::all_of(role_.nodes,
                               [&](u32 node) { return network_.nodes[node].stage.facts.is_map; });
  }

  bool is_serial() const { return must_be_serial(network_, role_); }

  const Network& network_;
  const RolePlan& role_;
  const NetworkNode& next_;
  const Feed& feed_;
  std::vector<u32> joined_;
};

void check_own_wish(const Network& network, u32 index) {
  const NetworkNode& node = network.nodes[index];
  const Placement& wish = node.stage.placement;
  if (wish.team == TeamKind::warp && wish.team_size > 1) {
    refuse(node.name, "a warp cannot span " + number_text(wish.team_size) +
                          " blocks; leave out `team` or `team_size`");
  }
  if (wish.lanes > 1 && !node.stage.has_ranges && !Division::is_possible(network, {index})) {
    refuse(node.name, "cannot share a record among `lanes`; use `team_size` or `replicas`");
  }
}

bool is_offloaded(const NetworkNode& node, const Machine& machine) {
  if (machine.cpu.feeders == 0 || node.kind != Kind::stage || is_on_host(node)) return false;
  const BoundStage& stage = node.stage;
  const std::string cure = "; set its `backend` to cpu, or the run's to cuda or cpu";
  if (stage.facts.opencl == nullptr) {
    refuse(node.name, node.type + " has no OpenCL body" + cure);
  }
  if (stage.inputs.size() != 1 || stage.outputs.size() != 1) {
    refuse(node.name, "OpenCL runs only stages with one input and one output" + cure);
  }
  return true;
}

void append(RolePlan& role, u32 index, const NetworkNode& node) {
  role.nodes.push_back(index);
  role.wish = merged(role.wish, node.stage.placement).value();
  role.snapshot_bytes += link_bytes(node.stage);
  if (role.on_gpu()) role.snapshot_bytes += node.stage.array_count * sizeof(Holding);
  // A raw stage has no parameters, but tells which versions will never reach those after it.
  if (node.stage.is_live || node.is_raw()) role.traits |= Trait::live;
  if (node.is_raw()) role.traits |= Trait::raw;
  if (node.feeds_join) role.traits |= Trait::feeds_join;
  if (node.ranges_from) role.traits |= Trait::sent_ranges;
  if (!node.stage.has_ranges) return;
  role.ranged = index;
  role.traits |= Trait::ranged;
}

// A role with one lane is still split if that spares it some of a fetch.
void split_among_lanes(const Network& network, RolePlan& role, const Capacity& capacity) {
  if (role.offloaded || !Division::is_possible(network, role.nodes)) return;
  const Division division(network, role.nodes);
  const bool fetched = is_fetched(network, network.nodes[role.nodes[0]], role.on_gpu());
  const u64 shares = shares_in(network, role.nodes, capacity);
  const bool spares = fetched && division.unread() != 0;
  if (shares == 1 && !spares) return;
  role.cuts = division.cuts(fetched);
  // Fetching the seams twice costs less than doing without lanes.
  if (shares >= enough_shares && role.cuts.size() <= enough_shares)
    role.cuts = division.cuts(false);
  role.wanted_lanes = u32(std::min(shares, role.cuts.size() - 1));
  if (role.wanted_lanes > 1 || spares) role.traits |= Trait::split;
}

// The role that a node fuses into, if any.
std::optional<u32> role_to_join(const Plan& plan, u32 index, u32 before, u32 grid,
                                const Capacity& capacity, bool fuse) {
  const NetworkNode& node = plan.network.nodes[index];
  const Fuser fuser(plan, plan.roles[before], index);
  const char* obstacle = fuser.obstacle(grid);
  for (const Feed& feed : node.inputs) {
    if (obstacle == nullptr || feed.options.fuse != true) continue;
    refuse(feed.name, std::string("cannot fuse: ") + obstacle + "; leave out `fuse`", feed.line);
  }
  if (obstacle != nullptr) return std::nullopt;
  const bool fuses = node.inputs[0].options.fuse.value_or(fuse && fuser.gains(capacity));
  return fuses ? std::optional(before) : std::nullopt;
}

void begin_role(Plan& plan, u32 index, u32 grid) {
  const NetworkNode& node = plan.network.nodes[index];
  RolePlan& role = plan.roles.emplace_back();
  role.grid = grid;
  role.snapshot_bytes = sizeof(Snapshot);
  if (!node.inputs.empty() && node.origin == index) role.traits |= Trait::uneven;
  append(role, index, node);
}

// The device has its own ways to share work out, so a pipeline's wishes for teams and for fusion
// mean nothing here.
void offload(RolePlan& role) {
  role.offloaded = true;
  role.wish = {.team_size = 1, .lanes = 1, .replicas = role.wish.replicas};
}

// Lanes whose parts overlap read them from the GPU's memory, so that each crosses the bus once.
bool needs_copy(const Network& network, u32 index, const Capacity& capacity) {
  const NetworkNode& node = network.nodes[index];
  const u64 shares = std::min<u64>(shares_in(network, {index}, capacity), node.needs.items);
  return shares > 1 && node.stage.facts.is_divisible && is_fetched(network, node, true) &&
         dtype_of(network.format_of(node.inputs[0]).element) && overlaps(network, index, shares);
}

}  // namespace

bool must_be_serial(const Network& network, const RolePlan& role) {
  const auto keeps_state = [&](u32 node) { return network.nodes[node].stage.keeps_state(); };
  const auto is_delayed = [](const Feed& feed) { return feed.options.delay; };
  return role.has(Trait::uneven) || std::ranges::any_of(role.nodes, keeps_state) ||
         std::ranges::any_of(network.nodes[role.nodes[0]].inputs, is_delayed);
}

void form_roles(Plan& plan, const Machine& machine, bool fuse) {
  Network& network = plan.network;
  place_raw_nodes(network);
  std::vector<u32> role_of(network.nodes.size());
  for (u32 index = 0; index < role_of.size(); ++index) {
    check_own_wish(network, index);
    const u32 grid = grid_of(network.nodes[index], machine);
    const Capacity& capacity = machine.capacity(grid);
    const bool offloaded = is_offloaded(network.nodes[index], machine);
    std::optional<u32> joined;
    if (const std::vector<Feed>& inputs = network.nodes[index].inputs;
        !inputs.empty() && !offloaded && !plan.roles[role_of[inputs[0].node]].offloaded) {
      joined = role_to_join(plan, index, role_of[inputs[0].node], grid, capacity, fuse);
    }
    if (joined) {
      append(plan.roles[*joined], index, network.nodes[index]);
    } else {
      if (grid != 0 && needs_copy(network, index, capacity)) {
        add_copy_before(network, index);
        begin_role(plan, u32(network.nodes.size() - 1), grid);
      }
      begin_role(plan, index, grid);
      if (offloaded) offload(plan.roles.back());
    }
    role_of[index] = joined.value_or(plan.roles.size() - 1);
  }
  for (RolePlan& role : plan.roles) split_among_lanes(network, role, machine.capacity(role.grid));
}

}  // namespace headrace::detail
