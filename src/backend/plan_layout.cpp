// Lays a plan out twice, first to measure it and then in real memory, and writes its initial state.
#include "backend/plan_layout.hpp"

#include <algorithm>
#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <headrace/detail/engine/stage_inputs.hpp>
#include <utility>

#include "ring/record_writer.hpp"

namespace headrace::detail {
namespace {

// Gives each stage its place in the role's state, behind the records that its delays hold, and
// returns the whole size.
u64 lay_out_state(const Plan& plan, const RolePlan& role, const std::vector<RingView>& ends,
                  std::vector<StageHeader>& stage_headers) {
  BumpAllocator state;
  for (u32 in_ring = 0; in_ring < role.in_rings.size(); ++in_ring) {
    if (ends[in_ring].mode.is_delayed) state.take(delayed_record_bytes(ends[in_ring]));
  }
  u16 stage_index = 0;
  for (const u32 index : role.nodes) {
    const CheckedNode& node = plan.checked.nodes[index];
    const Shape shape = plan.checked.shape_into(node);
    StageHeader& stage_header = stage_headers[index] = {
        state.size(), 0, shape, node.requirements.kept_size, u16(index), stage_index++};
    state.take(node.stage.facts.state_bytes);
    stage_header.kept_at = state.size();
    state.take(u64{stage_header.kept_size} * node.stage.facts.kept_element_bytes);
  }
  return state.size();
}

void lay_out_role(const Plan& plan, const RolePlan& role, u64 state_bytes, BumpAllocator& device,
                  RoleLayout& role_layout) {
  const u64 teams = role.teams();
  const auto is_queue = [&](EndPlan end) { return plan.rings[end.ring].spec.mode.is_queue(); };
  role_layout.scratch_bytes = role.scratch_bytes;
  role_layout.state_bytes = state_bytes;
  role_layout.shared_bytes = role.shared_bytes;
  role_layout.array_cache_bytes = role.array_cache_bytes;
  role_layout.stage_count = u32(role.nodes.size());
  role_layout.snapshot_bytes = role.snapshot_bytes;
  role_layout.snapshot_count = role.has(Trait::live) ? max_snapshots : 1;
  role_layout.traits = role.traits;
  role_layout.in_rings = u32(role.in_rings.size());
  role_layout.out_rings = u32(role.out_rings.size());
  role_layout.lanes = role.lanes;
  role_layout.replicas = role.replicas;
  role_layout.units = role.units;
  role_layout.multi_block_from = role.multi_block_from;
  role_layout.progress = device.take<TeamProgress>(teams);
  role_layout.reader_states = device.take<ReaderState>(teams * role_layout.in_rings);
  role_layout.writer_states = device.take<WriterState>(teams * role_layout.out_rings);
  role_layout.barriers = device.take<PaddedWord>(teams);
  role_layout.exchange_buffers = device.take(teams * ExchangeBuffer::bytes(role.units));
  role_layout.jobs = device.take(teams * job_bytes);
  role_layout.scratch = device.take(teams * role.scratch_bytes);
  const bool spills = role.on_gpu() && std::ranges::any_of(role.out_rings, is_queue);
  role_layout.spills = device.take(spills ? teams * role.shared_bytes : 0);
  role_layout.state = device.take(state_bytes);
  role_layout.shares = device.take<LaneShare>(role.shares.size());
  role_layout.versions = device.take<u64>(role_layout.snapshot_count);
  role_layout.snapshots = device.take(u64{role_layout.snapshot_count} * role_layout.snapshot_bytes);
}

}  // namespace

PlanAddresses::PlanAddresses(const Plan& plan, BumpAllocator& pinned,
                             std::vector<BumpAllocator>& device)
    : grids(device.size()), stage_headers(plan.checked.nodes.size()) {
  for (u32 grid = 0; grid < grids.size(); ++grid) {
    if (plan.units_on(grid) == 0) continue;
    grids[grid] = {device[grid].take<GridSignals>(1),
                   {pinned.take<StageLog>(1), device[grid].take<LogTickets>(1)}};
  }
  for (const RingPlan& ring : plan.rings) {
    rings.emplace_back(ring.spec, ring.spec.on_gpu() ? device[ring.spec.grid] : pinned);
  }
  for (const RolePlan& role : plan.roles) {
    std::vector<RingView>& views = ends.emplace_back();
    for (u32 i = 0; i < role.in_rings.size(); ++i) {
      views.push_back(rings[role.in_rings[i].ring].reader(role.in_rings[i].number));
      views.back().mode = plan.in_mode(role, i);
    }
    for (u32 i = 0; i < role.out_rings.size(); ++i) {
      views.push_back(rings[role.out_rings[i].ring].writer());
      views.back().mode = plan.out_mode(role, i);
    }
    RoleLayout& role_layout = role_layouts.emplace_back();
    role_layout.team_counters = pinned.take<TeamCounters>(role.teams());
    if (!plan.is_staged(role)) continue;
    role_layout.stage_log = grids.at(role.grid).stage_log;
    lay_out_role(plan, role, lay_out_state(plan, role, views, stage_headers), device.at(role.grid),
                 role_layout);
  }
}

Footprint footprint_of(const Plan& plan) {
  BumpAllocator pinned;
  std::vector<BumpAllocator> device(plan.grids() + 1, BumpAllocator());
  const PlanAddresses addresses(plan, pinned, device);
  Footprint footprint{pinned.size(), {}, {}, std::vector<u64>(device.size())};
  for (const BumpAllocator& allocator : device) footprint.device_bytes.push_back(allocator.size());
  for (const RolePlan& role : plan.roles) {
    for (const u32 node : role.nodes) {
      for (const auto& array : plan.checked.nodes[node].stage.values.arrays) {
        footprint.array_bytes[role.grid] += array_capacity(array.bytes->size());
      }
    }
  }
  for (const RingLayout& ring : addresses.rings) footprint.ring_bytes.push_back(ring.bytes());
  return footprint;
}

PlanLayout::PlanLayout(Plan planned, const Allocator& allocate,
                       std::vector<std::shared_ptr<const TeamMemory>> team_memories)
    : plan(std::move(planned)),
      team_memories_(std::move(team_memories)),
      addresses(lay_out(allocate)) {
  for (u32 role = 0; role < plan.roles.size(); ++role) prepare(role);
}

PlanAddresses PlanLayout::lay_out(const Allocator& allocate) {
  const auto [pinned_bytes, device_bytes, ring_bytes, array_bytes] = footprint_of(plan);
  BumpAllocator pinned(memory_.emplace_back(allocate(pinned_bytes)));
  std::vector<BumpAllocator> device;
  for (const u64 bytes : device_bytes) {
    const TeamMemory& team_memory = *team_memories_.at(device.size());
    device.emplace_back(bytes == 0 ? Memory() : memory_.emplace_back(team_memory.allocate(bytes)));
  }
  return {plan, pinned, device};
}

void PlanLayout::prepare(u32 index) const {
  const RolePlan& role = plan.roles[index];
  const RoleLayout& role_layout = addresses.role_layouts[index];
  std::vector<TeamProgress> progress(role.teams());
  std::vector<ReaderState> in_rings;
  std::vector<WriterState> out_rings;
  for (u32 team = 0; team < role.teams(); ++team) {
    const u32 replica = team / role.lanes;
    TeamCounters& team_counters = role_layout.team_counters[team];
    team_counters.produced = progress[team].produced = plan.start + replica;
    std::ranges::fill(team_counters.consumed, plan.start);
    progress[team].range = team % role.lanes;
    in_rings.resize(in_rings.size() + role.in_rings.size(),
                    {first_cursor(plan.start, replica), 0, 0, 0, 0, 0});
    // A user's buffer does not wait for replicas that have had no record yet.
    for (const RingView& ring : std::span(addresses.ends[index]).first(role.in_rings.size())) {
      if (ring.mode.is_indirect()) ring.released[team].value = plan.start + replica;
    }
    for (u64 end = role.in_rings.size(); end < addresses.ends[index].size(); ++end) {
      out_rings.push_back(initial_writer_state(addresses.ends[index][end], plan.start, replica));
    }
  }
  if (!plan.is_staged(role)) return;

  const auto write = [&](void* to, const auto& items) {
    if (!items.empty()) team_memory(role).write(to, items.data(), items.size() * sizeof items[0]);
  };
  write(role_layout.progress, progress);
  write(role_layout.reader_states, in_rings);
  write(role_layout.writer_states, out_rings);
  write(const_cast<LaneShare*>(role_layout.shares), role.shares);
  write(const_cast<u64*>(role_layout.versions),
        std::vector<u64>(role_layout.snapshot_count, never));
  for (const u32 node : role.nodes) {
    const BoundStage& stage = plan.checked.nodes[node].stage;
    std::vector<u8> state(stage.facts.state_bytes);
    stage.code->construct_state(state.data());
    write(role_layout.state + addresses.stage_headers[node].state_at, state);
  }
}

u8* PlanLayout::allocate(const RolePlan& role, u64 bytes) {
  return memory_.emplace_back(team_memory(role).reserve(bytes)).get();
}

void PlanLayout::keep(std::shared_ptr<void> thing) {
  const std::scoped_lock lock(mutex_);
  kept_.push_back(std::move(thing));
}

u64 PlanLayout::produced(u32 role) const {
  u64 least = never;
  for (u32 team = 0; team < plan.roles[role].teams(); ++team) {
    const u64 word =
        load_acquire<Scope::system>(&addresses.role_layouts[role].team_counters[team].produced);
    least = std::min(least, word & ~TeamCounters::ended);
  }
  return least;
}

u64 PlanLayout::last_lease_left(u32 role) const {
  u64 least = never;
  for (u32 team = 0; team < plan.roles[role].teams(); ++team) {
    least = std::min(least, load_relaxed<Scope::system>(
                                &addresses.role_layouts[role].team_counters[team].exited_lease));
  }
  return least;
}

// The team that met the end marker says where the stream ends, and all must have got there.
bool PlanLayout::ended(u32 role) const {
  for (u32 team = 0; team < plan.roles[role].teams(); ++team) {
    const u64 word =
        load_acquire<Scope::system>(&addresses.role_layouts[role].team_counters[team].produced);
    if ((word & TeamCounters::ended) != 0 && (word & ~TeamCounters::ended) == produced(role))
      return true;
  }
  return false;
}

}  // namespace headrace::detail
