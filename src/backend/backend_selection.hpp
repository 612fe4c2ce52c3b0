// Chooses and opens the back ends of a run, and makes a plan that fits them.
#pragma once

#include <headrace/options.hpp>
#include <memory>
#include <string>
#include <vector>

#include "backend/executor.hpp"
#include "backend/gpu_capacity.hpp"

namespace headrace::detail {

// The executors of one run. The CPU is always among them, for the stages that are placed on it.
// Under OpenCL, `cpu` is the OpenCL executor.
struct Executors {
  std::unique_ptr<Executor> cpu;
  std::vector<std::unique_ptr<Executor>> gpus = {};  // by the plan's number, from 1
  Machine machine = {};  // as `plan` found it, before the run took its share

  const Executor& main() const { return gpus.empty() ? *cpu : *gpus[0]; }
  const Executor& of(u32 gpu) const { return gpu == 0 ? *cpu : *gpus.at(gpu - 1); }
  std::vector<std::shared_ptr<const TeamMemory>> team_memories() const;
  // It must be given no more plans once these executors are gone.
  std::shared_ptr<RunMemory> make_run_memory() const;
  // Makes the plan, and opens any further GPUs that the graph's stages name. Under `auto`, the CPU
  // replaces GPUs whose memory is too full for the plan. Call it only once.
  Plan plan(const CheckedGraph& checked, const RunOptions& options);
  // Makes a later plan, for the same processors.
  Plan replan(const CheckedGraph& given, const RunOptions& options) const;
  // What that has for a stage with this placement.
  Capacity capacity_for(const Placement& placement) const;
  // Text for people. `inspect` has a line for each kernel, which it compiles side by side, and
  // throws if a stage does not compile.
  std::string describe(const Plan& plan) const;
  std::vector<std::string> inspect(const Plan& plan) const;
};

// Throws `BackendAbsent`. `compiles` is true for a plan, which needs a run-time compiler, and false
// for a user's own kernel.
Executors open_executors(const RunOptions& options, bool compiles = true);
// The CPU alone, for a run that `ends_sooner_on_cpu`.
Executors cpu_for_short_run(const RunOptions& options);
// For a plan that will not be started: assumes an H100 where there is no GPU.
Executors assume_executors(const RunOptions& options);

// What the planner will have for a stage with this placement. `is_assumed` is for a plan that will
// not be started.
Capacity capacity_for(const Placement& placement, RunOptions options, bool is_assumed);

}  // namespace headrace::detail
