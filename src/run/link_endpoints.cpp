// Chooses where records from other processes arrive, and reports which are answered.
#include "run/link_endpoints.hpp"

#include <algorithm>
#include <utility>

#include "run/source_endpoint.hpp"

namespace headrace::detail {

void receive_on_gpu(CheckedGraph& checked, u32 device) {
  // A shorter record reaches the stage sooner if that fetches it from host memory.
  constexpr u64 least_bytes = 64 * 1024;
  for (u32 index = 0; index < checked.nodes.size(); ++index) {
    SourceSpec& source_spec = checked.nodes[index].source_spec;
    const auto reads_it_elsewhere = [&](const CheckedNode& node) {
      const Placement& placement = node.stage.placement;
      return std::ranges::count(node.inputs, index, &NodeInput::node) != 0 &&
             (node.kind != CheckedNode::Kind::stage || placement.backend == Processor::cpu ||
              (placement.device != Placement::runs_device && placement.device != device));
    };
    if (checked.nodes[index].link && !source_spec.format.varies &&
        source_spec.format.bytes() >= least_bytes &&
        std::ranges::none_of(checked.nodes, reads_it_elsewhere)) {
      source_spec.buffers = BufferPlace::gpu;
    }
  }
}

LinkEndpoints::IncomingEnd make_incoming_end(PlanLayout& layout, u32 role,
                                             std::shared_ptr<SourceEndpoint> end,
                                             const Executor& executor) {
  const CheckedNode& node = layout.plan.first_node(layout.plan.roles[role]);
  LinkEndpoints::IncomingEnd incoming_end{node.link.value().link_stream, std::move(end)};
  if (node.source_spec.buffers == BufferPlace::none) return incoming_end;
  incoming_end.registration = executor.registration(BufferPlace::gpu);
  const u64 bytes = incoming_end.end->depth() * LinkEndpoints::stride_of(node.source_spec.format);
  const Memory pool = incoming_end.registration->allocate(bytes);
  layout.keep(pool);
  layout.keep(incoming_end.registration->register_range(pool.get(), bytes));
  incoming_end.pool = pool.get();
  return incoming_end;
}

void report_answered_records(const Plan& plan, const RecordAccounting& accounting, Links& links) {
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    const CheckedNode& node = plan.first_node(plan.roles[role]);
    if (!node.link || !node.inputs.empty()) continue;
    links.note_answered(node.link->link_stream, accounting.finished(role));
  }
}

}  // namespace headrace::detail
