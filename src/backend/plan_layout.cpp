#include "backend/plan_layout.hpp"

#include <algorithm>
#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <headrace/detail/engine/stage_inputs.hpp>
#include <utility>

#include "ring/record_writer.hpp"

namespace headrace::detail {
namespace {

// Seats the role's stages in its state, behind what its delays hold, and returns the whole size.
u64 seat_stages(const Plan& plan, const RolePlan& role, const std::vector<RingView>& ends,
                std::vector<Seat>& seats) {
  Carver state;
  for (u32 inlet = 0; inlet < role.inlets.size(); ++inlet) {
    if ((ends[inlet].kind & EndKind::delayed) != 0) state.take(held_bytes(ends[inlet]));
  }
  u16 link = 0;
  for (const u32 index : role.nodes) {
    const NetworkNode& node = plan.network.nodes[index];
    const Shape shape = plan.network.shape_into(node);
    Seat& seat = seats[index] = {state.size(), 0, shape, node.needs.kept_size, u16(index), link++};
    state.take(node.stage.facts.state_bytes);
    seat.kept_at = state.size();
    state.take(u64{seat.kept_size} * node.stage.facts.kept_element_bytes);
  }
  return state.size();
}

void wire(const Plan& plan, const RolePlan& role, u64 state_bytes, Carver& own, Wiring& wiring) {
  const u64 teams = role.teams();
  const auto is_queue = [&](EndPlan end) { return plan.rings[end.ring].spec.is(EndKind::queue); };
  wiring.scratch_bytes = role.scratch_bytes;
  wiring.state_bytes = state_bytes;
  wiring.near_bytes = role.near_bytes;
  wiring.hold_bytes = role.hold_bytes;
  wiring.links = u32(role.nodes.size());
  wiring.snapshot_bytes = role.snapshot_bytes;
  wiring.snapshot_count = role.has(Trait::live) ? max_snapshots : 1;
  wiring.traits = role.traits;
  wiring.inlets = u32(role.inlets.size());
  wiring.outlets = u32(role.outlets.size());
  wiring.lanes = role.lanes;
  wiring.replicas = role.replicas;
  wiring.units = role.units;
  wiring.wide_from = role.wide_from;
  wiring.progress = own.take<Progress>(teams);
  wiring.inlet_places = own.take<InletPlace>(teams * wiring.inlets);
  wiring.outlet_places = own.take<OutletPlace>(teams * wiring.outlets);
  wiring.barriers = own.take<LoneWord>(teams);
  wiring.boards = own.take(teams * Board::bytes(role.units));
  wiring.jobs = own.take(teams * job_bytes);
  wiring.scratch = own.take(teams * role.scratch_bytes);
  const bool spills = role.on_gpu() && std::ranges::any_of(role.outlets, is_queue);
  wiring.spills = own.take(spills ? teams * role.near_bytes : 0);
  wiring.state = own.take(state_bytes);
  wiring.shares = own.take<Share>(role.shares.size());
  wiring.versions = own.take<u64>(wiring.snapshot_count);
  wiring.snapshots = own.take(u64{wiring.snapshot_count} * wiring.snapshot_bytes);
}

}  // namespace

Floorplan::Floorplan(const Plan& plan, Carver& shared, std::vector<Carver>& own)
    : sides(own.size()), seats(plan.network.nodes.size()) {
  for (u32 grid = 0; grid < sides.size(); ++grid) {
    if (plan.units_on(grid) == 0) continue;
    sides[grid] = {own[grid].take<Control>(1),
                   {shared.take<Journal>(1), own[grid].take<Tickets>(1)}};
  }
  for (const RingPlan& ring : plan.rings) {
    rings.emplace_back(ring.spec, ring.spec.on_gpu() ? own[ring.spec.grid] : shared);
  }
  for (const RolePlan& role : plan.roles) {
    std::vector<RingView>& views = ends.emplace_back();
    for (u32 i = 0; i < role.inlets.size(); ++i) {
      views.push_back(rings[role.inlets[i].ring].reader(role.inlets[i].number));
      views.back().kind = plan.inlet_kind(role, i);
    }
    for (u32 i = 0; i < role.outlets.size(); ++i) {
      views.push_back(rings[role.outlets[i].ring].writer());
      views.back().kind = plan.outlet_kind(role, i);
    }
    Wiring& wiring = wirings.emplace_back();
    wiring.tallies = shared.take<Tally>(role.teams());
    if (!plan.is_staged(role)) continue;
    wiring.journal = sides.at(role.grid).journal;
    wire(plan, role, seat_stages(plan, role, views, seats), own.at(role.grid), wiring);
  }
}

Footprint footprint_of(const Plan& plan) {
  Carver shared;
  std::vector<Carver> own(plan.grids() + 1, Carver());
  const Floorplan floor(plan, shared, own);
  Footprint footprint{shared.size(), {}, {}, std::vector<u64>(own.size())};
  for (const Carver& carver : own) footprint.own_bytes.push_back(carver.size());
  for (const RolePlan& role : plan.roles) {
    for (const u32 node : role.nodes) {
      for (const auto& array : plan.network.nodes[node].stage.values.arrays) {
        footprint.array_bytes[role.grid] += array_capacity(array.bytes->size());
      }
    }
  }
  for (const RingLayout& ring : floor.rings) footprint.ring_bytes.push_back(ring.bytes());
  return footprint;
}

Rig::Rig(Plan planned, const Allocator& allocate, std::vector<std::shared_ptr<const Space>> spaces)
    : plan(std::move(planned)), spaces_(std::move(spaces)), floor(lay_out(allocate)) {
  for (u32 role = 0; role < plan.roles.size(); ++role) prepare(role);
}

Floorplan Rig::lay_out(const Allocator& allocate) {
  const Footprint footprint = footprint_of(plan);
  Carver shared(memory_.emplace_back(allocate(footprint.shared_bytes)));
  std::vector<Carver> own;
  for (const u64 bytes : footprint.own_bytes) {
    const Space& space = *spaces_.at(own.size());
    own.emplace_back(bytes == 0 ? Memory() : memory_.emplace_back(space.allocate(bytes)));
  }
  return {plan, shared, own};
}

void Rig::prepare(u32 index) const {
  const RolePlan& role = plan.roles[index];
  const Wiring& wiring = floor.wirings[index];
  std::vector<Progress> progress(role.teams());
  std::vector<InletPlace> inlets;
  std::vector<OutletPlace> outlets;
  for (u32 team = 0; team < role.teams(); ++team) {
    const u32 replica = team / role.lanes;
    Tally& tally = wiring.tallies[team];
    tally.produced = progress[team].produced = plan.start + replica;
    std::ranges::fill(tally.consumed, plan.start);
    progress[team].range = team % role.lanes;
    inlets.resize(inlets.size() + role.inlets.size(),
                  {first_cursor(plan.start, replica), 0, 0, 0, 0, 0});
    // A user's buffer does not wait for replicas that have had no record yet.
    for (const RingView& ring : std::span(floor.ends[index]).first(role.inlets.size())) {
      if ((ring.kind & EndKind::indirect) != 0) ring.released[team].value = plan.start + replica;
    }
    for (u64 end = role.inlets.size(); end < floor.ends[index].size(); ++end) {
      outlets.push_back(first_place(floor.ends[index][end], plan.start, replica));
    }
  }
  if (!plan.is_staged(role)) return;

  const auto write = [&](void* to, const auto& items) {
    if (!items.empty()) space(role).write(to, items.data(), items.size() * sizeof items[0]);
  };
  write(wiring.progress, progress);
  write(wiring.inlet_places, inlets);
  write(wiring.outlet_places, outlets);
  write(const_cast<Share*>(wiring.shares), role.shares);
  write(const_cast<u64*>(wiring.versions), std::vector<u64>(wiring.snapshot_count, never));
  for (const u32 node : role.nodes) {
    const BoundStage& stage = plan.network.nodes[node].stage;
    std::vector<u8> state(stage.facts.state_bytes);
    stage.code->construct_state(state.data());
    write(wiring.state + floor.seats[node].state_at, state);
  }
}

u8* Rig::allocate(const RolePlan& role, u64 bytes) {
  return memory_.emplace_back(space(role).reserve(bytes)).get();
}

void Rig::keep(std::shared_ptr<void> thing) {
  const std::scoped_lock lock(mutex_);
  kept_.push_back(std::move(thing));
}

u64 Rig::produced(u32 role) const {
  u64 least = never;
  for (u32 team = 0; team < plan.roles[role].teams(); ++team) {
    const u64 word = load_acquire<Scope::system>(&floor.wirings[role].tallies[team].produced);
    least = std::min(least, word & ~Tally::ended);
  }
  return least;
}

u64 Rig::last_lease_left(u32 role) const {
  u64 least = never;
  for (u32 team = 0; team < plan.roles[role].teams(); ++team) {
    least = std::min(least, load_relaxed<Scope::system>(&floor.wirings[role].tallies[team].left));
  }
  return least;
}

// The team that met the end marker says where the stream ends, and all must have got there.
bool Rig::ended(u32 role) const {
  for (u32 team = 0; team < plan.roles[role].teams(); ++team) {
    const u64 word = load_acquire<Scope::system>(&floor.wirings[role].tallies[team].produced);
    if ((word & Tally::ended) != 0 && (word & ~Tally::ended) == produced(role)) return true;
  }
  return false;
}

}  // namespace headrace::detail
