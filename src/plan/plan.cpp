// Runs the planner's steps in order, and answers questions about the finished plan.
#include "plan/plan.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

// For an end that reads or writes the heads of this many lanes.
RingMode mode_at(const Plan& plan, const RolePlan& role, const RingSpec& spec, u32 lanes) {
  RingMode mode = spec.mode;
  if (!role.on_gpu()) return mode;
  mode.is_remote = spec.grid != role.grid;
  mode.is_narrow = !mode.is_queue() && message_words(mode, spec.head_words(), lanes) <=
                                           (role.warp ? 32 : plan.block_threads(role.grid));
  return mode;
}

// Whether the grid's blocks leave less free than CUDA lets a user's stage declare.
bool may_overflow(const Plan& plan, u32 grid, u32 block_bytes) {
  const auto is_users = [&](u32 node) { return plan.checked.nodes[node].stage.source.is_users(); };
  return plan.shared_bytes(grid) + max_static_shared_bytes > block_bytes &&
         std::ranges::any_of(plan.roles, [&](const RolePlan& role) {
           return role.grid == grid && std::ranges::any_of(role.nodes, is_users);
         });
}

}  // namespace

bool Plan::has_users_stage(const RolePlan& role) const {
  return std::ranges::any_of(role.nodes,
                             [&](u32 node) { return checked.nodes[node].stage.source.is_users(); });
}

std::string Plan::name_of(const RolePlan& role) const {
  std::vector<std::string> names;
  for (const u32 node : role.nodes) names.push_back(checked.nodes[node].name);
  return joined(names, " + ");
}

u32 Plan::units_on(u32 grid) const {
  u32 units = 0;
  for (const RolePlan& role : roles) {
    if (is_staged(role) && role.grid == grid) units += role.all_units();
  }
  return units;
}

RingMode Plan::in_mode(const RolePlan& role, u32 in_ring) const {
  const RingPlan& ring = rings[role.in_rings[in_ring].ring];
  RingMode mode = mode_at(*this, role, ring.spec, roles[ring.writer].lanes);
  // Dropping is the writer's work.
  if (mode.drops()) mode.when_full = WhenFull::wait;
  mode.is_delayed = first_node(role).inputs[in_ring].options.delay;
  return mode;
}

RingMode Plan::out_mode(const RolePlan& role, u32 out_ring) const {
  const EndPlan& end = role.out_rings[out_ring];
  RingMode mode = mode_at(*this, role, rings[end.ring].spec, 1);
  mode.port = u8(end.number);
  return mode;
}

// A small block passes its barriers sooner, and a large one moves more.
u32 Plan::block_threads(u32 grid) const {
  u32 threads = 32;
  for (const RolePlan& role : roles) {
    if (role.grid != grid || role.warp) continue;
    const auto is_small = [&](const EndPlan& end) {
      const RingSpec& spec = rings[end.ring].spec;
      return spec.mode.is_queue() || spec.is_small();
    };
    const bool small = std::ranges::all_of(role.in_rings, is_small) &&
                       std::ranges::all_of(role.out_rings, is_small);
    threads = std::max(threads, small ? 128U : 256U);
  }
  return threads;
}

u32 Plan::shared_bytes(u32 grid) const {
  u32 bytes = 0;
  for (const RolePlan& role : roles)
    bytes = std::max(bytes, role.grid == grid ? role.shared_bytes : 0);
  return bytes;
}

u32 stage_bytes(const BoundStage& stage) {
  return sizeof(StageHeader) + round_up<u32>(stage.facts.bytes, sizeof(StageHeader));
}

Plan make_plan(CheckedGraph checked, const Machine& machine, bool fuse) {
  Plan plan;
  plan.checked = std::move(checked);
  // Positions follow the sequence numbers, so that a run can be tried where they would wrap.
  plan.start = plan.checked.nodes[0].first_sequence % (u64{1} << 48);
  for (const Machine::Gpu& gpu : machine.gpus) plan.devices.push_back(gpu.device);
  fuse_and_place(plan, machine, fuse);
  form_rings(plan, machine);
  form_teams(plan, machine);
  lay_out_rings(plan);
  return plan;
}

// A new plan has a new kernel, which may declare more. But each round lowers a capacity, so the
// loop ends.
Plan make_fitting_plan(const CheckedGraph& checked, Machine machine, bool fuse,
                       const std::function<u32(const Plan&, u32 grid)>& static_shared_bytes) {
  const Machine whole = machine;
  for (;;) {
    Plan plan = make_plan(checked, machine, fuse);
    bool fits = true;
    for (u32 grid = 1; grid <= plan.grids(); ++grid) {
      const u32 block_bytes = whole.capacity(grid).shared_bytes + engine_shared_bytes;
      if (!may_overflow(plan, grid, block_bytes)) continue;
      const u32 left = block_bytes - round_up<u32>(static_shared_bytes(plan, grid), line_bytes);
      if (plan.shared_bytes(grid) <= left) continue;
      machine.gpus[grid - 1].capacity.shared_bytes = left;
      fits = false;
    }
    if (fits) return plan;
  }
}

}  // namespace headrace::detail
