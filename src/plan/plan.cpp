// Runs the planner's steps in order, and answers questions about the finished plan.
#include "plan/plan.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

// For an end that reads or writes the heads of this many lanes.
RingMode mode_at(const RolePlan& role, const RingSpec& spec, u32 lanes) {
  RingMode mode = spec.mode;
  if (!role.on_gpu()) return mode;
  mode.is_remote = spec.gpu != role.gpu;
  mode.has_remote_body = spec.body_gpu != role.gpu;
  mode.is_narrow =
      !mode.is_queue() && message_words(mode, spec.head_words(), lanes) <= role.threads;
  return mode;
}

// Whether the grid's blocks leave less free than its kernel may declare. Each further size of block
// has a reduction buffer of its own.
bool may_overflow(const Plan& plan, u32 grid, u32 block_bytes) {
  return plan.shared_bytes(grid) + max_static_shared_bytes > block_bytes &&
         std::ranges::any_of(plan.roles, [&](const RolePlan& role) {
           return role.grid == grid && (plan.has_users_stage(role) || role.requested_threads != 0);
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

u32 Plan::branch_served_by(u32 role) const {
  if (first_node(roles[role]).kind != CheckedNode::Kind::relay) return branch_of(roles[role]);
  return branch_of(roles[rings[roles[role].out_rings[0].ring].readers[0].role]);
}

u32 Plan::units_on(u32 grid) const {
  u32 units = 0;
  for (const RolePlan& role : roles) {
    if (is_staged(role) && role.grid == grid) units += role.all_units();
  }
  return units;
}

std::vector<u32> Plan::roles_in(u32 grid) const {
  std::vector<u32> found;
  for (u32 role = 0; role < roles.size(); ++role) {
    if (roles[role].grid == grid) found.push_back(role);
  }
  std::ranges::stable_partition(found, [&](u32 role) { return roles[role].has(Trait::clustered); });
  return found;
}

RingMode Plan::in_mode(const RolePlan& role, u32 in_ring) const {
  const RingPlan& ring = rings[role.in_rings[in_ring].ring];
  RingMode mode = mode_at(role, ring.spec, roles[ring.writer].lanes);
  if (first_node(roles[ring.writer]).source_spec.buffers == BufferPlace::gpu)
    mode.has_remote_body = false;
  // Dropping is the writer's work.
  if (mode.drops()) mode.when_full = WhenFull::wait;
  const NodeInput& input = first_node(role).inputs[in_ring];
  if (!input.is_joined()) mode.use = input.is_held() ? InputUse::held : InputUse::delayed;
  return mode;
}

RingMode Plan::out_mode(const RolePlan& role, u32 out_ring) const {
  const EndPlan& end = role.out_rings[out_ring];
  RingMode mode = mode_at(role, rings[end.ring].spec, 1);
  mode.port = u8(end.number);
  return mode;
}

u32 Plan::block_threads(u32 grid) const {
  u32 threads = 32;
  for (const u32 role : roles_in(grid)) threads = std::max(threads, roles[role].threads);
  return threads;
}

u32 Plan::shared_bytes(u32 grid) const {
  u32 bytes = 0;
  for (const RolePlan& role : roles)
    bytes = std::max(bytes, role.grid == grid ? role.shared_bytes : 0);
  return bytes;
}

u32 stage_bytes(const BoundStage& stage) { return snapshot_bytes_of(stage.facts.bytes); }

Plan make_plan(CheckedGraph checked, const Machine& machine, bool fuse) {
  Plan plan;
  plan.checked = std::move(checked);
  // Positions follow the sequence numbers, so that a run can be tried where they would wrap.
  plan.start = plan.checked.nodes[0].first_sequence % (u64{1} << 48);
  for (const Machine::Gpu& gpu : machine.gpus) plan.devices.push_back(gpu.device);
  fuse_and_place(plan, machine, fuse);
  form_grids(plan, machine);
  form_rings(plan, machine);
  form_teams(plan, machine);
  choose_threads(plan);
  form_clusters(plan, machine);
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
    for (u32 grid = 1; grid < plan.grids.size(); ++grid) {
      const u32 gpu = plan.grids[grid].gpu;
      const u32 block_bytes = whole.capacity(gpu).shared_bytes + engine_shared_bytes;
      if (!may_overflow(plan, grid, block_bytes)) continue;
      const u32 left = block_bytes - round_up<u32>(static_shared_bytes(plan, grid), line_bytes);
      if (plan.shared_bytes(grid) <= left) continue;
      u32& shared_bytes = machine.gpus[gpu - 1].capacity.shared_bytes;
      shared_bytes = std::min(shared_bytes, left);
      fits = false;
    }
    if (fits) return plan;
  }
}

}  // namespace headrace::detail
