// Walks the nodes in order, and gives each a role and a processor.
#include <algorithm>
#include <headrace/detail/engine/parameter_snapshots.hpp>

#include "base/settings.hpp"
#include "plan/fusion.hpp"
#include "plan/lane_choice.hpp"
#include "plan/lane_split.hpp"
#include "plan/plan.hpp"

namespace headrace::detail {
namespace {

using Kind = CheckedNode::Kind;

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
