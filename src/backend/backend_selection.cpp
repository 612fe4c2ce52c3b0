// Opens CUDA, OpenCL or the CPU as the options ask, and falls back to the CPU under `auto`.
#include "backend/backend_selection.hpp"

#include <algorithm>
#include <cstdlib>
#include <future>
#include <headrace/error.hpp>

#include "backend/cpu/executor.hpp"
#include "backend/cuda/executor.hpp"
#include "backend/opencl/executor.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "base/time_options.hpp"

namespace headrace::detail {
namespace {

// With HEADRACE_PRECOMPILE=90 and no GPU, a run fills the cache for sm_90 and goes on on the CPU.
std::optional<int> precompiled_architecture() {
  const char* text = secure_getenv("HEADRACE_PRECOMPILE");
  return text != nullptr ? to_number<int>(text) : std::nullopt;
}

// Stands in for a GPU that is not there. It can be planned and compiled for, and nothing else.
class AssumedGpu final : public Executor {
 public:
  AssumedGpu(const Capacity& capacity, u32 gpu) : capacity_(capacity), gpu_(gpu) {}

  Backend kind() const override { return Backend::cuda; }
  Capacity capacity() const override { return capacity_; }

  bool enable_peer_access(const Executor& /*peer*/) const override { return true; }

  std::unique_ptr<Executor> open_another(u32 /*device*/, u32 gpu) const override {
    return std::make_unique<AssumedGpu>(capacity_, gpu);
  }

  std::string describe(const Plan& plan) const override {
    return "cuda (no GPU here, so planned for an H100, " + blocks_text(plan, gpu_) + ")";
  }

  std::string inspect(const Plan& plan, u32 grid) const override {
    try {
      return inspect_kernel(plan, precompiled_architecture().value_or(90), grid);
    } catch (const CudaAbsent& absent) {
      return std::string("not compiled: ") + absent.what();
    }
  }

  u32 static_shared_bytes(const Plan& plan, u32 grid) const override {
    try {
      return static_shared_bytes_of(plan, precompiled_architecture().value_or(90), grid);
    } catch (const CudaAbsent&) {
      return 0;
    }
  }

 private:
  Capacity capacity_;
  u32 gpu_;
};

Executors with_gpu(const RunOptions& options, std::unique_ptr<Executor> gpu) {
  Executors executors{open_cpu({.lease = options.lease}, "")};
  executors.gpus.push_back(std::move(gpu));
  return executors;
}

// `absent(error)` is called if the options ask for CUDA, or allow it, and it is not there.
template <class Absent>
Executors open(const RunOptions& options, bool compiles, Absent absent) {
  check_time_options(options);
  if (options.backend == Backend::cpu) return {open_cpu(options, "")};
  if (options.backend == Backend::opencl) {
    if (!compiles)
      throw InputError("OpenCL runs no kernel of your own; set `backend` to cuda or cpu");
    return {open_opencl(options)};
  }
  try {
    return with_gpu(options, open_cuda(options, compiles));
  } catch (const CudaAbsent& error) {
    return absent(error);
  }
}

Executors cpu_in_place_of_gpu(const RunOptions& options, const CudaAbsent& absent) {
  if (options.backend != Backend::automatic) throw BackendAbsent("CUDA", absent.what());
  if (options.log && dynamic_cast<const GpuUnavailable*>(&absent) != nullptr) {
    options.log(absent.what() + std::string(", so this run is on the CPU"));
  }
  return {open_cpu(options, absent.what())};
}

bool names_another_gpu(const Placement& placement, const Machine& machine) {
  return placement.device != Placement::runs_device && placement.backend != Processor::cpu &&
         std::ranges::count(machine.gpus, placement.device, &Machine::Gpu::device) == 0;
}

// Why one of the GPUs cannot hold its part of the plan, or nothing.
std::string memory_shortage_for(const Plan& plan, const Executors& executors) {
  const Footprint footprint = footprint_of(plan);
  for (u32 gpu = 1; gpu <= plan.gpus(); ++gpu) {
    if (plan.units_on(gpu) == 0 && footprint.device_bytes[gpu] == 0) continue;
    // The kernel's code and its threads' stacks take some too.
    constexpr u64 kernel_bytes = u64{16} << 20;
    std::string why = executors.of(gpu).memory_shortage(footprint.device_bytes[gpu] + kernel_bytes +
                                                        footprint.array_bytes[gpu]);
    if (!why.empty()) return why;
  }
  return "";
}

}  // namespace

#ifndef HEADRACE_CUDA
std::shared_ptr<GpuPool> open_gpu_pool(u32 /*device*/) {
  throw CudaAbsent("this build has no CUDA back end");
}

std::unique_ptr<Executor> open_cuda(const RunOptions& /*options*/, bool /*compiles*/) {
  throw CudaAbsent("this build has no CUDA back end");
}

std::string inspect_kernel(const Plan& /*plan*/, int /*architecture*/, u32 /*grid*/) {
  throw CudaAbsent("this build has no CUDA back end");
}

u32 static_shared_bytes_of(const Plan& /*plan*/, int /*architecture*/, u32 /*grid*/) { return 0; }
#endif

std::vector<std::shared_ptr<const TeamMemory>> Executors::team_memories() const {
  std::vector<std::shared_ptr<const TeamMemory>> team_memories{std::make_shared<TeamMemory>()};
  for (const std::unique_ptr<Executor>& gpu : gpus) team_memories.push_back(gpu->team_memory());
  return team_memories;
}

std::shared_ptr<RunMemory> Executors::make_run_memory() const {
  return std::make_shared<RunMemory>(
      [&executor = main()](u64 bytes) { return executor.allocate_host(bytes); }, team_memories());
}

Plan Executors::plan(const CheckedGraph& checked, const RunOptions& options) {
  machine = {cpu->capacity()};
  if (gpus.empty()) return replan(checked, options);
  machine.gpus.push_back({main().capacity(), options.device});
  for (const CheckedNode& node : checked.nodes) {
    const u32 device = node.stage.placement.device;
    if (!names_another_gpu(node.stage.placement, machine)) continue;
    try {
      gpus.push_back(main().open_another(device, u32(gpus.size()) + 1));
    } catch (const InputError& error) {
      refuse(node.name, error.what());
    }
    machine.gpus.push_back({gpus.back()->capacity(), device});
  }
  for (u32 from = 1; from <= gpus.size(); ++from) {
    for (u32 to = 1; to <= gpus.size(); ++to) {
      if (from != to && of(from).enable_peer_access(of(to)))
        machine.gpus[from - 1].peers.push_back(to);
    }
  }
  Plan on_gpus = replan(checked, options);
  const std::string memory_shortage = memory_shortage_for(on_gpus, *this);
  if (memory_shortage.empty()) return on_gpus;
  if (std::ranges::any_of(checked.nodes, &CheckedNode::has_gpu_buffers))
    throw Error(memory_shortage);
  *this = cpu_in_place_of_gpu(options, GpuUnavailable(memory_shortage));
  return plan(checked, options);
}

Plan Executors::replan(const CheckedGraph& given, const RunOptions& options) const {
  CheckedGraph checked = given;
  for (u32 node = 0; node < checked.nodes.size(); ++node) {
    const BoundStage& stage = given.nodes[node].stage;
    const Capacity capacity = capacity_for(stage.placement);
    if (stage.generate_for && stage.is_generated_for_gpu != capacity.is_gpu())
      replace_stage(checked, node, stage.generate_for(capacity));
  }
  if (gpus.empty()) {
    Executors assumed = precompiled_architecture() ? assume_executors(options) : Executors{};
    if (!assumed.gpus.empty()) assumed.inspect(assumed.plan(given, options));
    return make_plan(std::move(checked), machine, options.fuse);
  }
  for (const CheckedNode& node : checked.nodes) {
    if (!names_another_gpu(node.stage.placement, machine)) continue;
    refuse(node.name,
           "its `device` is not among those that the run started with; pick one of those");
  }
  return make_fitting_plan(checked, machine, options.fuse, [&](const Plan& plan, u32 grid) {
    return of(plan.grids[grid].gpu).static_shared_bytes(plan, grid);
  });
}

Capacity Executors::capacity_for(const Placement& placement) const {
  if (gpus.empty() || placement.backend == Processor::cpu) return machine.cpu;
  const auto named = std::ranges::find(machine.gpus, placement.device, &Machine::Gpu::device);
  return named != machine.gpus.end() ? named->capacity : machine.capacity(1);
}

std::string Executors::describe(const Plan& plan) const {
  std::string text = main().describe(plan);
  for (u32 gpu = 2; gpu <= gpus.size(); ++gpu) text += " and " + of(gpu).describe(plan);
  return text;
}

std::vector<std::string> Executors::inspect(const Plan& plan) const {
  std::vector<std::future<std::string>> compilations;
  for (u32 grid = 0; grid < plan.grids.size(); ++grid) {
    compilations.push_back(
        std::async(grid <= 1 ? std::launch::deferred : std::launch::async,
                   [&, grid] { return of(plan.grids[grid].gpu).inspect(plan, grid); }));
  }
  std::vector<std::string> lines;
  for (std::future<std::string>& compilation : compilations) lines.push_back(compilation.get());
  std::erase(lines, "");
  return lines;
}

Executors open_executors(const RunOptions& options, bool compiles) {
  return open(options, compiles, [&](const CudaAbsent& absent) -> Executors {
    if (precompiled_architecture()) {
      // The CPU stands in, and must have threads enough for a plan that was sized for a GPU.
      return {open_cpu({.budget = std::max(options.budget, 12U)}, absent.what())};
    }
    return cpu_in_place_of_gpu(options, absent);
  });
}

Executors cpu_for_short_run(const RunOptions& options) {
  check_time_options(options);
  return {open_cpu(options, "it ends before a GPU would have started")};
}

Executors assume_executors(const RunOptions& options) {
  return open(options, true, [&](const CudaAbsent& /*absent*/) -> Executors {
    return with_gpu(options, std::make_unique<AssumedGpu>(gpu_capacity(options), 1));
  });
}

Capacity capacity_for(const Placement& placement, RunOptions options, bool is_assumed) {
  // The run opens its executors again, and says then if the CPU stands in.
  options.log = {};
  if (placement.device != Placement::runs_device) options.device = placement.device;
  const Executors executors = is_assumed ? assume_executors(options) : open_executors(options);
  return (placement.backend == Processor::cpu ? *executors.cpu : executors.main()).capacity();
}

}  // namespace headrace::detail

std::shared_ptr<headrace::GpuPool> headrace::GpuPool::open(std::uint32_t device) {
  return detail::open_gpu_pool(device);
}
