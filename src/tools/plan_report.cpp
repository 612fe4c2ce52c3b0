// Formats a plan's roles, rings and memory as tables, or as a graph.
#include "tools/plan_report.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

using Row = std::vector<std::string>;

std::string types_of(const Plan& plan, const RolePlan& role) {
  Row types;
  for (const u32 node : role.nodes) types.push_back(plan.checked.nodes[node].type);
  return joined(types, " + ");
}

std::string place_of(const Plan& plan, u32 gpu, const char* otherwise) {
  if (gpu == 0) return otherwise;
  return plan.gpus() == 1 ? "gpu" : "gpu " + number_text(plan.devices[gpu - 1]);
}

std::string unit_of(const RolePlan& role) { return role.on_gpu() ? "block" : "thread"; }

std::string teams_of(const RolePlan& role) {
  if (role.records_gpu != 0) return "launches";
  return (role.warp ? "1 warp" : counted(role.units, unit_of(role))) +
         (role.on_gpu() && (role.requested_threads != 0 || role.threads > 256)
              ? " of " + counted(role.threads, "thread")
              : "") +
         (role.has(Trait::clustered) ? " in a cluster" : "") +
         (role.lanes > 1 ? " x " + counted(role.lanes, "lane") : "") +
         (role.slices > 1 ? " in " + counted(role.slices, "slice") : "") +
         (role.replicas > 1 ? " x " + counted(role.replicas, "replica") : "") +
         (role.has(Trait::caches_arrays)
              ? ", " + bytes_text(role.array_cache_bytes) + " of arrays on chip"
              : "");
}

std::string kind_of(const RingPlan& ring, const NodeInput& input) {
  const RingSpec& spec = ring.spec;
  if (spec.mode.is_queue()) return counted(spec.writer_teams, "queue");
  return counted(spec.depth, spec.mode.has_body() ? "slot" : "stamped slot") +
         (spec.mode.is_indirect() ? " for buffers" : "") + (spec.mode.drops() ? ", drop" : "") +
         (input.is_held()            ? ", hold"
          : spec.mode.keeps_latest() ? ", latest"
                                     : "") +
         (input.options.delay ? ", delay" : "");
}

// Where the planner has inserted a node into a connection, that has two rings. The name of the
// first says which node it leads to.
std::string name_of(const Plan& plan, RingPlan::Reader reader) {
  const CheckedNode& node = plan.first_node(plan.roles[reader.role]);
  return plan.input_of(reader).name +
         (node.is_connection_stage() || node.is_copy ? " (to its " + node.type + ")" : "");
}

Row summary_of(const Plan& plan, const Executors& executors, const Footprint& footprint) {
  Row lines{"back end: " + executors.describe(plan)};
  for (const std::string& kernel : executors.inspect(plan)) lines.push_back("kernel: " + kernel);
  const bool on_gpu = plan.gpus() != 0;
  const u64 gpu_bytes =
      std::accumulate(footprint.device_bytes.begin() + 1, footprint.device_bytes.end(), u64{0}) +
      std::accumulate(footprint.array_bytes.begin() + 1, footprint.array_bytes.end(), u64{0});
  Row memory{bytes_text(footprint.pinned_bytes) + (on_gpu ? " pinned" : " of rings")};
  if (on_gpu)
    memory.push_back(bytes_text(gpu_bytes) + (plan.gpus() > 1 ? " on the GPUs" : " on the GPU"));
  if (footprint.device_bytes[0] != 0) {
    memory.push_back("up to " + bytes_text(footprint.device_bytes[0]) + " for CPU stages");
  }
  lines.push_back("memory: " + joined(memory, ", "));
  return lines;
}

std::string as_text(const Plan& plan, const Row& summary, const Footprint& footprint) {
  std::vector<Row> roles{{"NODES", "TYPES", "ON", "TEAMS", "IN ALL"}};
  for (const RolePlan& role : plan.roles) {
    Row& row = roles.emplace_back(Row{plan.name_of(role), types_of(plan, role), "host", "", ""});
    if (!plan.is_staged(role)) continue;
    const std::string grid = role.grid != role.gpu ? ", grid " + number_text(role.grid) : "";
    row = {row[0], row[1], role.offloaded ? "opencl" : place_of(plan, role.home(), "cpu") + grid,
           teams_of(role), counted(role.all_units(), unit_of(role))};
  }
  std::vector<Row> rings{{"CONNECTION", "RECORD", "RING", "IN", "SIZE"}};
  for (u32 index = 0; index < plan.rings.size(); ++index) {
    const RingPlan& ring = plan.rings[index];
    std::string size = bytes_text(footprint.ring_bytes[index]);
    for (const RingPlan::Reader reader : ring.readers) {
      const std::string record = ring.format.text();
      rings.push_back(
          {name_of(plan, reader), record.substr(0, 40) + (record.size() > 40 ? "...}" : ""),
           kind_of(ring, plan.input_of(reader)), place_of(plan, ring.spec.body_gpu, "host"), size});
      size = "the same ring";
    }
  }
  std::string text = joined(summary, "\n") + "\n\n" + table_text(roles) + "\n" + table_text(rings);
  for (const CheckedNode& node : plan.checked.nodes) {
    const std::string& description = node.stage.source.description;
    if (!description.empty()) text += "\n" + node.name + ": " + description;
  }
  return text;
}

// The lines as one of Graphviz's strings, in which a backslash starts an escape.
std::string label(const Row& lines) {
  std::string text;
  for (const char c : joined(lines, "\n")) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '&' ? "&amp;" : std::string(1, c == '\n' ? 'n' : c);
  }
  return "label=\"" + text + "\"";
}

std::string as_dot(const Plan& plan, const Row& summary) {
  std::string text = "digraph plan {\n  rankdir=LR;\n  " + label(summary) + ";\n";
  for (u32 index = 0; index < plan.roles.size(); ++index) {
    const RolePlan& role = plan.roles[index];
    Row lines{plan.name_of(role), types_of(plan, role)};
    if (plan.is_staged(role)) lines.push_back(teams_of(role));
    text += "  n" + number_text(index) + " [" + label(lines) +
            (plan.is_staged(role) ? ", shape=box" : "") +
            (role.home() != 0 || role.offloaded ? ", style=filled, fillcolor=palegreen" : "") +
            "];\n";
  }
  for (const RingPlan& ring : plan.rings) {
    for (const RingPlan::Reader reader : ring.readers) {
      const NodeInput& input = plan.input_of(reader);
      const std::string record = ring.format.text();
      text += "  n" + number_text(ring.writer) + " -> n" + number_text(reader.role) + " [" +
              label({input.name, record.substr(0, record.find(" {")), kind_of(ring, input)}) +
              (ring.is_lossy() ? ", style=dashed" : "") +
              (input.options.delay ? ", constraint=false" : "") + "];\n";
    }
  }
  return text + "}\n";
}

}  // namespace

std::string report_plan(const Plan& plan, const Executors& executors, PlanFormat format) {
  const Footprint footprint = footprint_of(plan);
  const Row summary = summary_of(plan, executors, footprint);
  return format == PlanFormat::text ? as_text(plan, summary, footprint) : as_dot(plan, summary);
}

}  // namespace headrace::detail
