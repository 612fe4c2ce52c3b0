// Adds up the work of a run's files, and compares it with the time that a GPU takes to start.
#include "backend/batch_estimate.hpp"

#include <algorithm>

#include "backend/cpu/executor.hpp"

namespace headrace::detail {
namespace {

// An H100's start, with its kernel in the cache. Both back ends then wait for the file alike.
constexpr double gpu_start_seconds = 0.4;
constexpr double file_bytes_per_second = 5e9;
constexpr double samples_per_second = 5e8;  // on one core

// Nothing tells what a user's stage costs, unless it says so.
bool may_need_gpu(const CheckedNode& node) {
  return node.link || node.takes_from_gpu ||
         (node.has_stage() &&
          (node.stage.facts.is_cuda_only || asks_for_gpu(node.stage.placement) ||
           (node.stage.source.is_users() && node.requirements.work == 0)));
}

}  // namespace

bool asks_for_gpu(const Placement& placement) {
  return placement.device != Placement::runs_device || placement.team != TeamKind::automatic ||
         placement.team_size > 1 || placement.lanes > 1 || placement.replicas > 1;
}

bool ends_sooner_on_cpu(const CheckedGraph& checked, const RunOptions& options, u64 operations) {
  if (options.backend != Backend::automatic || options.device != 0 || options.budget != 0 ||
      options.mode != Mode::resident || options.deadline != forever ||
      std::ranges::any_of(checked.nodes, may_need_gpu))
    return false;
  const Capacity cpu = open_cpu(options, "")->capacity();
  // A network, like any stage that exchanges, has one thread.
  const double threads = std::min(cpu.units, cpu.replica_units);
  std::vector<double> records;  // by node
  double bytes = 0;
  double samples = 0;  // for the busiest thread
  for (const CheckedNode& node : checked.nodes) {
    if (node.kind == CheckedNode::Kind::source) {
      const SourceSpec& source = node.source_spec;
      if (!source.records || !source.can_wait) return false;
      bytes += records.emplace_back(double(*source.records)) * double(source.format.bytes());
      samples += records.back() * double(operations) / StageRequirements::operations_per_sample;
      continue;
    }
    const Format& input = checked.format_of(node.inputs[0]);
    records.push_back(records[node.inputs[0].node]);
    // Where the count varies, it is mostly far below its bound.
    if (!node.has_stage() || input.varies) continue;
    samples += records.back() * double(std::max(input.size(), node.requirements.work)) /
               (node.stage.facts.exchanges ? 1 : threads);
    if (node.kind == CheckedNode::Kind::rewindow)
      records.back() *= double(input.size()) / node.windowings.back().hop;
  }
  return samples / samples_per_second <= gpu_start_seconds + bytes / file_bytes_per_second;
}

}  // namespace headrace::detail
