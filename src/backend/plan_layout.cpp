// Lays a plan out twice, first to measure it and then in real memory, and writes its initial state.
#include "backend/plan_layout.hpp"

#include <algorithm>
#include <headrace/detail/engine/job_exchange.hpp>
#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <headrace/detail/engine/stage_inputs.hpp>
#include <utility>

#include "plan/shared_memory_budget.hpp"
#include "ring/record_writer.hpp"

namespace headrace::detail {
namespace {

// Gives each stage its place in the role's state, behind its delayed and held records, and
// returns the whole size.
u64 lay_out_state(const Plan& plan, const RolePlan& role, const std::vector<RingView>& ends,
                  std::vector<StageHeader>& stage_headers) {
  BumpAllocator state;
  for (u32 in_ring = 0; in_ring < role.in_rings.size(); ++in_ring) {
    if (!ends[in_ring].mode.is_joined()) state.take(kept_record_bytes(ends[in_ring]));
  }
  u16 stage_index = 0;
  for (const u32 index : role.nodes) {
    const CheckedNode& node = plan.checked.nodes[index];
    StageHeader& stage_header = stage_headers[index] = {state.size(),
                                                        0,
                                                        plan.checked.shape_into(node),
                                                        kept_size_of(plan, role, stage_index),
                                                        u16(index),
                                                        stage_index,
                                                        {}};
    ++stage_index;
    for (u32 port = 0; port < node.inputs.size(); ++port)
      stage_header.full_scales[port] = plan.checked.format_of(node.inputs[port]).full_scale;
    state.take(node.stage.facts.state_bytes);
    stage_header.kept_at = state.size();
    state.take(u64{stage_header.kept_size} * node.stage.facts.kept_element_bytes);
  }
  return state.size();
}

void lay_out_exchange(const RolePlan& role, const RuntimeConfig& config, BumpAllocator& device,
                      RoleLayout& role_layout) {
  role_layout.exchange_bytes = role.exchange_bytes;
  if (!role.is_mirrored()) return;
  const u32 job =
      job_exchange_bytes(role.units) + StageInputs<RuntimeConfig, Solo>::message_bytes(config);
  role_layout.exchange_set_words =
      round_up<u32>(std::max({role.exchange_bytes, role.broadcast_bytes, job}), line_bytes) /
      sizeof(u32);
  role_layout.exchange_words =
      device.take<u64>(2 * u64{role.teams()} * role_layout.exchange_set_words);
  role_layout.exchange_counts = device.take<u32>(role.all_units());
}

void lay_out_role(const Plan& plan, const RolePlan& role, u64 state_bytes, BumpAllocator& device,
                  RoleLayout& role_layout) {
  const u64 teams = role.teams();
  const auto is_queue = [&](EndPlan end) { return plan.rings[end.ring].spec.mode.is_queue(); };
  role_layout.scratch_bytes = role.scratch_bytes;
  role_layout.state_bytes = state_bytes;
  role_layout.shared_bytes = role.shared_bytes;
  role_layout.array_cache_bytes = role.array_cache_bytes;
  role_layout.stage_shared_bytes = role.stage_shared_bytes;
  role_layout.last_results = u32(std::ranges::count_if(role.nodes, [&](u32 node) {
    return plan.checked.nodes[node].stage.facts.gives_last_result;
  }));
  role_layout.slices = role.slices;
  role_layout.slice_bytes = role.slice_bytes;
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
  role_layout.reduction_buffers = device.take(teams * ReductionBuffer::bytes(role.units));
  role_layout.jobs = device.take(teams * job_bytes);
  role_layout.scratch =
      device.take((role.is_mirrored() ? role.all_units() : teams) * role.scratch_bytes);
  role_layout.unit_memory =
      device.take(role.on_gpu() ? 0 : u64{role.all_units()} * role.stage_shared_bytes);
  const bool spills = role.on_gpu() && std::ranges::any_of(role.out_rings, is_queue);
  role_layout.spills = device.take(spills ? teams * role.shared_bytes : 0);
  role_layout.state = device.take(role.states() * state_bytes);
  role_layout.shares = device.take<LaneShare>(role.shares.size());
  role_layout.versions = device.take<u64>(role_layout.snapshot_count);
  role_layout.snapshots = device.take(u64{role_layout.snapshot_count} * role_layout.snapshot_bytes);
}

}  // namespace

PlanAddresses::PlanAddresses(const Plan& plan, BumpAllocator& pinned,
                             std::vector<BumpAllocator>& device)
    : stage_headers(plan.checked.nodes.size()) {
  for (u32 grid = 0; grid < plan.grids.size(); ++grid) {
    signals.push_back(
        device[plan.grids[grid].gpu].take<GridSignals>(plan.units_on(grid) != 0 ? 2 : 0));
    commands.push_back(pinned.take<HostCommands>(grid != 0 ? 1 : 0));
  }
  const auto memory_of = [&](u32 gpu) -> BumpAllocator& { return gpu != 0 ? device[gpu] : pinned; };
  for (const RingPlan& ring : plan.rings)
    rings.emplace_back(ring.spec, memory_of(ring.spec.gpu), memory_of(ring.spec.body_gpu));
  const auto stage_log_for = [&](const RolePlan& role) {
    const u32 branch = plan.branch_of(role);
    for (const BranchLog& log : stage_logs) {
      if (log.branch == branch && log.gpu == role.gpu) return log.view;
    }
    stage_logs.push_back(
        {branch, role.gpu, {pinned.take<StageLog>(1), device[role.gpu].take<LogTickets>(1)}});
    return stage_logs.back().view;
  };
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
    role_layout.stage_log = stage_log_for(role);
    lay_out_role(plan, role, lay_out_state(plan, role, views, stage_headers), device.at(role.gpu),
                 role_layout);
    role_layout.goes_on = pinned.take<u64>(role_layout.last_results);
    lay_out_exchange(role, {role_layout, views.data(), nullptr}, device.at(role.gpu), role_layout);
  }
  for (u32 grid = 0; grid < plan.grids.size(); ++grid) {
    u32 block = 0;
    for (const u32 role : plan.roles_in(grid))
      role_layouts[role].first_block = std::exchange(block, block + plan.roles[role].all_units());
  }
}

Footprint footprint_of(const Plan& plan) {
  BumpAllocator pinned;
  std::vector<BumpAllocator> device(plan.gpus() + 1, BumpAllocator());
  const PlanAddresses addresses(plan, pinned, device);
  Footprint footprint{pinned.size(), {}, {}, std::vector<u64>(device.size())};
  for (const BumpAllocator& allocator : device) footprint.device_bytes.push_back(allocator.size());
  for (const RolePlan& role : plan.roles) {
    for (const u32 node : role.nodes) {
      for (const auto& array : plan.checked.nodes[node].stage.values.arrays) {
        footprint.array_bytes[role.gpu] += MemoryPool::capacity_for(array.bytes->size());
      }
    }
  }
  for (const RingLayout& ring : addresses.rings) footprint.ring_bytes.push_back(ring.bytes());
  return footprint;
}

PlanLayout::PlanLayout(Plan planned, std::shared_ptr<RunMemory> memory)
    : plan(std::move(planned)), run_memory(std::move(memory)), addresses(lay_out()) {
  for (u32 role = 0; role < plan.roles.size(); ++role) prepare(role);
}

PlanAddresses PlanLayout::lay_out() {
  const Footprint footprint = footprint_of(plan);
  memory_ = run_memory->take_for_plan(footprint.pinned_bytes, footprint.device_bytes);
  BumpAllocator pinned(memory_[0]);
  std::vector<BumpAllocator> device(memory_.begin() + 1, memory_.end());
  PlanAddresses laid_out(plan, pinned, device);
  // Nearly all of it may be whole records, which are written before they are read.
  u8* from = memory_[0].get();
  for (u64 i = 0; i < plan.rings.size(); ++i) {
    const RingView& ring = laid_out.rings[i].writer();
    if (ring.mode.kind != RingKind::body || plan.rings[i].spec.body_gpu != 0) continue;
    std::fill(from, ring.bodies, 0);
    from = ring.body(ring.depth);
  }
  std::fill(from, memory_[0].get() + footprint.pinned_bytes, 0);
  return laid_out;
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
    in_rings.resize(in_rings.size() + role.in_rings.size(), {first_cursor(plan.start, replica)});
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
  // As positions do, the count starts where a test of its wrap needs it.
  write(role_layout.exchange_counts,
        std::vector<u32>(role.is_mirrored() ? role.all_units() : 0, u32(plan.start)));
  write(const_cast<LaneShare*>(role_layout.shares), role.shares);
  write(const_cast<u64*>(role_layout.versions),
        std::vector<u64>(role_layout.snapshot_count, never));
  for (const u32 node : role.nodes) {
    const BoundStage& stage = plan.checked.nodes[node].stage;
    std::vector<u8> state(stage.facts.state_bytes);
    stage.code->construct_state(state.data());
    for (u64 copy = 0; copy < role.states(); ++copy) {
      write(role_layout.state + copy * role_layout.state_bytes +
                addresses.stage_headers[node].state_at,
            state);
    }
  }
}

void PlanLayout::keep(std::shared_ptr<void> thing) {
  const std::scoped_lock lock(mutex_);
  kept_.push_back(std::move(thing));
}

u64 PlanLayout::least_of(u32 role, const std::function<u64(const TeamCounters&)>& read) const {
  u64 least = never;
  for (u32 team = 0; team < plan.roles[role].teams(); ++team)
    least = std::min(least, read(addresses.role_layouts[role].team_counters[team]));
  return least;
}

u64 PlanLayout::produced(u32 role) const {
  return least_of(role, [](const TeamCounters& team) {
    return load_acquire<Scope::system>(&team.produced) & ~TeamCounters::ended;
  });
}

bool PlanLayout::has_ended_in_all_lanes(u32 role) const {
  return least_of(role, [](const TeamCounters& team) {
           return load_acquire<Scope::system>(&team.produced) & TeamCounters::ended;
         }) != 0;
}

bool PlanLayout::is_flushed(u32 role) const {
  return !plan.roles[role].has(Trait::gives_last_results) ||
         least_of(role, [](const TeamCounters& team) {
           return load_acquire<Scope::system>(&team.is_flushed);
         }) != 0;
}

u64 PlanLayout::consumed(u32 role, u32 in_ring) const {
  return least_of(role, [in_ring](const TeamCounters& team) {
    return load_acquire<Scope::system>(&team.consumed[in_ring]);
  });
}

u64 PlanLayout::last_lease_left(u32 role) const {
  return least_of(role, [](const TeamCounters& team) {
    return load_relaxed<Scope::system>(&team.exited_lease);
  });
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
