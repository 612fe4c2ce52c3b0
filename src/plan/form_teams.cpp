// Divides a processor's units among the roles, and forms their teams.
#include <algorithm>

#include "base/settings.hpp"
#include "plan/lane_split.hpp"
#include "plan/plan.hpp"
#include "plan/shared_memory_budget.hpp"

namespace headrace::detail {
namespace {

// A role gets more teams only while their scratch stays below this.
constexpr u64 scratch_allowance = u64{64} << 20;
constexpr u32 max_replicas = 8;
// Teams of several units wait longer at their barriers, so the bus needs more of them to stay busy.
constexpr u32 multi_block_replicas = 16;
// A full PCIe 5 link carries this much while one record keeps its lanes. Short records would need
// more replicas than they are worth.
constexpr u64 bytes_in_flight = 768 * 1024;
constexpr u64 least_streamed_bytes = 32 * 1024;
// That many fill the bus.
constexpr u32 fetching_units = 4;
// For a stage that exchanges and names no number: the largest cluster that every GPU with them has.
constexpr u32 usual_exchanging_blocks = 8;
// A share that crosses the bus comes in this many slices, unless they would be shorter than that.
constexpr u64 fetched_slices = 4;
constexpr u64 least_fetched_slice = 8 * 1024;
// Threads fetch less than this sooner than the copy engine does.
constexpr u64 least_bulk_bytes = 16 * 1024;
// Bounds the table of slices that a block keeps in shared memory.
constexpr u64 max_slice_shares = 1024;

// How much of a record a role works on.
struct Demand {
  u32 ranges = 1;
  u64 longest = 0;  // the work of one call, in samples
  u64 samples = 0;
  u32 head_words = 0;           // the most in any of its rings
  bool has_large_ring = false;  // one of its rings is not `is_small`
  bool in_parts = false;        // an input comes from a split role
  u32 depth = ~0U;              // the least of any of its rings
  u32 least_lanes = 1;          // that its matrix asks for
  u64 fetched_bytes = 0;        // by a split role's lanes, across the bus
  bool is_summed_up = false;    // by a role that holds its results back
};

Demand demand_of(const Plan& plan, const RolePlan& role) {
  Demand demand;
  for (const auto* ends : {&role.in_rings, &role.out_rings}) {
    for (const EndPlan& end : *ends) {
      const RingPlan& ring = plan.rings[end.ring];
      if (ring.spec.mode.is_queue()) continue;
      demand.head_words = std::max(demand.head_words, ring.spec.head_words());
      demand.has_large_ring |= !ring.spec.is_small();
      demand.in_parts |= ends == &role.in_rings && ring.spec.mode.in_parts();
      demand.depth = std::min(demand.depth, ring.spec.depth);
      // Where the count varies, it is mostly far below its bound.
      if (!ring.format.varies) demand.longest = std::max<u64>(demand.longest, ring.spec.size);
    }
  }
  for (const u32 index : role.nodes) {
    const CheckedNode& node = plan.checked.nodes[index];
    if (!plan.checked.format_of(node.inputs[0]).varies)
      demand.longest = std::max(demand.longest, node.requirements.work);
  }
  if (role.has(Trait::split) && plan.in_mode(role, 0).has_remote_body) {
    const u64 element_bytes = plan.rings[role.in_rings[0].ring].spec.element_bytes;
    const std::vector<LaneShare> shares =
        LaneSplit(plan.checked, role.nodes).assign_shares(role.boundaries, role.wanted_lanes);
    for (u64 at = 0; at < shares.size(); at += role.nodes.size())
      demand.fetched_bytes += shares[at].reads.size() * element_bytes;
  }
  for (const EndPlan& end : role.out_rings) {
    for (const RingPlan::Reader reader : plan.rings[end.ring].readers)
      demand.is_summed_up |= plan.roles[reader.role].has(Trait::gives_last_results);
  }
  if (!role.ranged) return demand;
  const CheckedNode& node = plan.checked.nodes[*role.ranged];
  if (node.ranges_from) {
    demand.ranges = node.range_limits.count;
    demand.longest = node.range_limits.length;
    demand.samples = u64{demand.ranges} * demand.longest;
    return demand;
  }
  demand.ranges = u32(node.stage.values.ranges->size());
  demand.longest = 0;
  for (const Range range : *node.stage.values.ranges) {
    demand.longest = std::max<u64>(demand.longest, range.size());
    demand.samples += range.size();
  }
  return demand;
}

void check_requested_teams(const Plan& plan, const RolePlan& role, const Demand& demand) {
  const Placement& requested = role.requested;
  const auto asks = [&](u32 node) {
    const Placement& own = plan.checked.nodes[node].stage.placement;
    return own.lanes > 1 || own.replicas > 1;
  };
  const auto asker = std::ranges::find_if(role.nodes, asks);
  if (asker == role.nodes.end()) return;
  const std::string& name = plan.checked.nodes[*asker].name;
  if (must_be_serial(plan.checked, role) &&
      (requested.replicas > 1 || !LaneSplit::is_possible(plan.checked, role.nodes))) {
    refuse(
        name,
        "keeps state, joins unlike streams or follows a `delay`, `hold` or `latest`, so it has one "
        "team; leave out `lanes` and `replicas`");
  }
  if (requested.replicas > demand.depth) {
    refuse(name, number_text(requested.replicas) +
                     " `replicas` need as many slots in each ring; raise its `depth` from " +
                     number_text(demand.depth));
  }
}

// What the user has requested, or else `wanted` within the limits of 1 and `most`.
u32 choose(u32 requested, u64 wanted, u64 most) {
  return requested != 0 ? requested : u32(std::max<u64>(1, std::min(wanted, most)));
}

void assign_shares(const Plan& plan, RolePlan& role, u32 lanes) {
  role.shares = LaneSplit(plan.checked, role.nodes).assign_shares(role.boundaries, lanes);
  role.lanes = u32(role.shares.size() / role.nodes.size());
}

// The fewest lanes, up to `most`, with which the role's matrix fits in shared memory, or else 1. A
// matrix that is larger than all of that memory gets nearly all lanes, since it takes those to keep
// the GPU's memory busy.
u32 lanes_for_matrix(const Plan& plan, RolePlan& role, const Capacity& capacity, u32 most) {
  const u64 bytes = matrix_bytes(plan, role);
  if (!role.on_gpu() || role.requested.lanes != 0 || bytes == 0) return 1;
  if (bytes > u64{most} * capacity.shared_bytes)
    return std::min(most - most / 8, role.wanted_lanes);
  for (u32 lanes = 1; lanes <= std::min(most, role.wanted_lanes); ++lanes) {
    assign_shares(plan, role, lanes);
    if (fits_on_chip(plan, role, capacity)) return lanes;
  }
  return 1;
}

// The replicas that keep the bus busy while a split role works on a record. The lanes of a long one
// do that by themselves.
u32 replicas_for_bus(const Plan& plan, const RolePlan& role, const Demand& demand) {
  const u64 bytes = demand.fetched_bytes;
  if (bytes < least_streamed_bytes || bytes >= bytes_in_flight / 2 ||
      must_be_serial(plan.checked, role))
    return 1;
  return choose(role.requested.replicas, divide_up(bytes_in_flight, bytes),
                std::min(demand.depth, max_replicas));
}

// Where records are summed up, their rate matters more than each one's latency, so the lanes leave
// room for replicas.
void place_split(const Plan& plan, RolePlan& role, const Demand& demand, const Capacity& capacity,
                 u32 units) {
  const u32 replicas = demand.is_summed_up ? replicas_for_bus(plan, role, demand) : 1;
  const u32 lanes = choose(role.requested.lanes, role.wanted_lanes,
                           units / std::max(replicas, role.requested.replicas));
  assign_shares(plan, role, std::min(std::max(lanes, demand.least_lanes), role.wanted_lanes));
  role.replicas =
      choose(role.requested.replicas,
             std::max(std::min(capacity.replica_units / role.lanes, max_replicas), replicas),
             must_be_serial(plan.checked, role) ? 1 : std::min(units / role.lanes, demand.depth));
}

// CPU threads take longer to exchange than a small stage takes alone.
void place_exchanging(RolePlan& role, u32 units) {
  const Placement& requested = role.requested;
  const u32 wanted = role.requested_blocks != 0 ? role.requested_blocks : usual_exchanging_blocks;
  role.replicas = std::max(1U, requested.replicas);
  role.units =
      choose(requested.team_size, role.on_gpu() && requested.team != TeamKind::warp ? wanted : 1,
             units / role.replicas);
}

// A thread copies a digitizer's ranges out of cold memory more slowly than they arrive.
void place_offloaded(const Plan& plan, RolePlan& role, const Demand& demand,
                     const Capacity& capacity, u32 units) {
  constexpr u64 samples_per_feeder = 4096;
  const u64 samples = role.ranged ? demand.samples : demand.longest;
  const u32 most = std::min({capacity.feeders, units, demand.depth});
  role.replicas = choose(role.requested.replicas, divide_up(samples, samples_per_feeder),
                         must_be_serial(plan.checked, role) ? 1 : most);
}

// Spends up to `units` on spreading a long range first, then on the ranges of one record, then on
// several records at once. What the user has asked for is given in any case.
void place(const Plan& plan, RolePlan& role, const Demand& demand, const Capacity& capacity,
           u32 units) {
  if (role.has(Trait::split)) return place_split(plan, role, demand, capacity, units);
  if (role.has(Trait::exchanges)) return place_exchanging(role, units);
  if (role.offloaded) return place_offloaded(plan, role, demand, capacity, units);
  const Placement& requested = role.requested;
  const u32 requested_lanes = role.ranged ? requested.lanes : 1;
  const u32 requested_replicas = requested.replicas;

  // A team gives up half of its units, at most, to make room for replicas.
  u64 width = divide_up<u64>(demand.longest, capacity.samples_per_unit);
  if (!must_be_serial(plan.checked, role) && demand.ranges == 1) {
    width = std::clamp<u64>(std::max(units / multi_block_replicas, fetching_units),
                            divide_up<u64>(width, 2), width);
  }
  role.units = choose(requested.team_size, requested.team != TeamKind::warp ? width : 1,
                      units / std::max(1U, requested_lanes) / std::max(1U, requested_replicas));
  role.multi_block_from = requested.team_size != 0 ? 0 : capacity.samples_per_unit + 1;

  const u64 teams = must_be_serial(plan.checked, role)
                        ? 1
                        : std::min<u64>(units / role.units, scratch_allowance / role.scratch_bytes);
  const u64 lanes = std::min<u64>(demand.ranges, demand.samples / capacity.samples_per_lane);
  role.lanes = choose(requested_lanes, demand.has_large_ring ? lanes : 1,
                      teams / std::max(1U, requested_replicas));

  // With a second replica, the next record is fetched while this one is worked on.
  const u32 replicas = role.units > 1
                           ? multi_block_replicas
                           : std::clamp(capacity.replica_units / role.lanes, 2U, max_replicas);
  // A role that sums up a split role's parts gets no replicas, which leaves the units to the split
  // role.
  const bool sums_up = demand.in_parts && role.units == 1 && !role.ranged;
  role.replicas = choose(requested_replicas, demand.has_large_ring && !sums_up ? replicas : 1,
                         std::min<u64>(teams / role.lanes, demand.depth));
}

// Slices share no state, and each fetches only its own stretch of the inputs.
bool may_be_sliced(const Plan& plan, const RolePlan& role) {
  const auto is_cut_alike = [&](EndPlan end) {
    const RingSpec& spec = plan.rings[end.ring].spec;
    return !spec.mode.has_body() || spec.size == plan.rings[role.in_rings[0].ring].spec.size;
  };
  // A single lane leaves a stage free to read more under new settings.
  const auto may_read_more = [&](u32 node) {
    const BoundStage& stage = plan.checked.nodes[node].stage;
    return role.lanes == 1 && stage.is_live && stage.facts.is_divisible;
  };
  return role.wanted_lanes > 1 && std::ranges::none_of(role.nodes, may_read_more) &&
         !role.has(Trait::gives_last_results) && !must_be_serial(plan.checked, role) &&
         std::ranges::all_of(role.in_rings, is_cut_alike);
}

// A lane takes slices if its share is too large for the chip, or long on the bus.
void cut_into_slices(const Plan& plan, RolePlan& role, const Capacity& capacity) {
  if (capacity.slice_bytes == 0 || !may_be_sliced(plan, role)) return;
  u64 count = divide_up<u64>(scratch_of(plan, role), capacity.slice_bytes);
  if (capacity.has_bulk_copy && plan.in_mode(role, 0).has_remote_body) {
    const u64 bytes = u64{role.shares_of(role.lanes - 1)->reads.size()} *
                      plan.rings[role.in_rings[0].ring].spec.element_bytes;
    count = std::max(count, std::min(bytes / least_fetched_slice, fetched_slices));
  }
  const u64 stages = role.nodes.size();
  count = std::clamp<u64>(max_slice_shares / stages, 1, count);
  const LaneSplit lane_split(plan.checked, role.nodes);
  RolePlan sliced = role;
  std::vector<std::vector<LaneShare>> slices;
  for (u32 lane = 0; lane < role.lanes; ++lane) {
    const auto& own =
        slices.emplace_back(lane_split.slices_of(role.shares_of(lane), role.boundaries, count));
    for (u64 next = stages; next < own.size(); next += stages) {
      if (own[next].reads.first <= own[next - stages].reads.last) return;
    }
    sliced.slices = std::max(sliced.slices, u32(own.size() / stages));
  }
  if (sliced.slices == 1) return;
  sliced.traits |= Trait::sliced;
  sliced.shares.clear();
  for (u32 lane = 0; lane < role.lanes; ++lane) {
    const auto append = [&](const LaneShare* first) {
      sliced.shares.insert(sliced.shares.end(), first, first + stages);
    };
    append(role.shares_of(lane));
    for (u64 slice = 0; slice < sliced.slices; ++slice)
      append(&slices[lane][std::min(slice * stages, slices[lane].size() - stages)]);
  }
  if (!role.on_gpu() || scratch_fits_on_chip(plan, sliced, capacity)) role = std::move(sliced);
}

// Whether one block fetches a long stretch from the host in a call.
bool fetches_in_bulk(const Plan& plan, const RolePlan& role, const Capacity& capacity) {
  if (!capacity.has_bulk_copy || !plan.in_mode(role, 0).has_remote_body ||
      role.has(Trait::multi_block | Trait::exchanges | Trait::connection_stage))
    return false;
  const RingSpec& spec = plan.rings[role.in_rings[0].ring].spec;
  const u64 samples = role.ranged              ? demand_of(plan, role).longest
                      : role.has(Trait::split) ? role.shares_of(role.lanes - 1)->reads.size()
                                               : spec.size;
  return spec.mode.has_body() && samples * spec.element_bytes >= least_bulk_bytes;
}

u32 units_of(const std::vector<RolePlan*>& roles) {
  u32 units = 0;
  for (const RolePlan* role : roles) units += role->all_units();
  return units;
}

[[noreturn]] void refuse_too_many_units(const Plan& plan, const std::vector<RolePlan*>& roles,
                                        u32 most) {
  std::vector<std::string> parts;
  for (const RolePlan* role : roles) {
    parts.push_back(plan.name_of(*role) + " " + number_text(role->all_units()));
  }
  const RolePlan* largest = std::ranges::max(roles, {}, &RolePlan::all_units);
  refuse(plan.first_node(*largest).name,
         "the plan cannot be resident: it needs " + number_text(units_of(roles)) +
             (largest->on_gpu() ? " blocks (" : " threads (") + joined(parts, ", ") + "), but " +
             number_text(most) +
             " are to be had; fuse stages, lower `team_size`, `lanes` or `replicas`, or raise the "
             "run's `budget`");
}

// Every role may take the same number of units, or fewer, and that number is as high as fits.
void distribute_units(Plan& plan, u32 gpu, Capacity capacity) {
  // Each further grid has a supervisor block.
  const auto supervisors = u32(std::ranges::count(plan.grids, gpu, &GridPlan::gpu) - 1);
  for (u32* units : {&capacity.units, &capacity.most_units, &capacity.spare_units})
    *units -= std::min(supervisors, std::max(*units, 1U) - 1);
  // A launched node's kernels need multiprocessors too.
  const auto launches = [&](const RolePlan& role) {
    return gpu != 0 && role.records_gpu == gpu && plan.is_staged(role);
  };
  if (std::ranges::any_of(plan.roles, launches)) capacity.spare_units = 0;
  std::vector<RolePlan*> roles;
  std::vector<Demand> demands;
  for (RolePlan& role : plan.roles) {
    if (!plan.is_staged(role) || role.gpu != gpu) continue;
    if (!role.has(Trait::split)) role.scratch_bytes = scratch_of(plan, role);
    roles.push_back(&role);
    check_requested_teams(plan, role, demands.emplace_back(demand_of(plan, role)));
  }
  const u32 utmost = std::max(capacity.units, capacity.spare_units);
  auto least = u32(roles.size());
  for (u32 i = 0; i < roles.size() && least <= utmost; ++i) {
    if (!roles[i]->has(Trait::split)) continue;
    demands[i].least_lanes = lanes_for_matrix(plan, *roles[i], capacity, utmost - least + 1);
    least += demands[i].least_lanes - 1;
  }
  const bool stretches = least > std::max<u64>(capacity.units, roles.size());
  const u32 allowed = stretches ? utmost : capacity.units;
  for (u32 each = capacity.units; each > 0; --each) {
    for (u32 i = 0; i < roles.size(); ++i) place(plan, *roles[i], demands[i], capacity, each);
    if (units_of(roles) <= allowed) break;
  }
  const u32 most = std::max(capacity.most_units, allowed);
  if (units_of(roles) > most) refuse_too_many_units(plan, roles, most);

  for (u32 i = 0; i < roles.size(); ++i) {
    RolePlan& role = *roles[i];
    // The units that are left go to replicas.
    const u32 replicas = replicas_for_bus(plan, role, demands[i]);
    while (role.replicas < replicas && units_of(roles) + role.lanes <= capacity.units)
      ++role.replicas;
    role.work_per_unit = role.has(Trait::split)
                             ? LaneSplit(plan.checked, role.nodes).work() / role.lanes
                             : demands[i].longest / role.units;
    const auto is_light = [&](u32 index) {
      return plan.checked.nodes[index].stage.facts.is_map ||
             plan.checked.nodes[index].is_connection_stage();
    };
    // A warp has no barriers to pay for, which wins while one load of it covers the record.
    const bool tiny = !demands[i].has_large_ring && demands[i].head_words <= 32 &&
                      role.units == 1 && role.requested_threads == 0 &&
                      std::ranges::all_of(role.nodes, is_light);
    role.warp = gpu != 0 && (role.requested.team == TeamKind::warp ||
                             (role.requested.team == TeamKind::automatic && tiny));
  }
}

}  // namespace

void form_teams(Plan& plan, const Machine& machine) {
  for (u32 gpu = 0; gpu <= plan.gpus(); ++gpu) distribute_units(plan, gpu, machine.capacity(gpu));
  for (RolePlan& role : plan.roles) {
    if (!plan.is_staged(role)) continue;
    if (role.takes_any_length || (role.units > 1 && !role.has(Trait::exchanges)))
      role.traits |= Trait::multi_block;
    cut_into_slices(plan, role, machine.capacity(role.gpu));
    if (fetches_in_bulk(plan, role, machine.capacity(role.gpu))) role.traits |= Trait::bulk_fetch;
    assign_memory(plan, role, machine.capacity(role.gpu));
  }
}

}  // namespace headrace::detail
