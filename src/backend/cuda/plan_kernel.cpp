// Loads and launches a plan's kernel: for each lease, or in `launch` mode for each record.
#include "backend/cuda/plan_kernel.hpp"

#include <algorithm>
#include <array>
#include <iostream>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "backend/cuda/compiler.hpp"
#include "backend/cuda/timeline.hpp"

namespace headrace::detail {

std::shared_ptr<CUmod_st> IdleModules::take(Gpu& gpu, const std::string& cubin) {
  constexpr u64 most_idle = 8;
  const auto taken = std::make_shared<Modules>();
  Modules oldest;  // unloaded after the lock is released
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(modules_, cubin, &Modules::value_type::first);
    if (found != modules_.end()) taken->splice(taken->end(), modules_, found);
    if (modules_.size() > most_idle)
      oldest.splice(oldest.end(), modules_, std::next(modules_.begin(), most_idle), modules_.end());
  }
  if (taken->empty()) {
    CUmodule module = nullptr;
    check(driver().cuModuleLoadData(&module, cubin.data()), "load the kernel");
    taken->emplace_back(cubin, gpu.own(module, driver().cuModuleUnload));
  }
  return {taken->front().second.get(), [idle = shared_from_this(), taken](CUmodule /*module*/) {
            const std::scoped_lock lock(idle->mutex_);
            idle->modules_.splice(idle->modules_.begin(), *taken);
          }};
}

PlanKernel::PlanKernel(Gpu& gpu, std::shared_ptr<PlanLayout> layout, u32 grid,
                       const RunOptions& options, IdleModules& idle_modules)
    : LaunchChain(gpu, Memory(layout, reinterpret_cast<u8*>(layout->addresses.commands[grid])),
                  gpu.new_stream(), layout->plan.units_on(grid) + 1, options.lease),
      layout_(std::move(layout)),
      grid_(grid),
      options_(options),
      launch_{nullptr, layout_->plan.units_on(grid) + 1, layout_->plan.block_threads(grid),
              layout_->plan.shared_bytes(grid)} {
  const std::string cubin =
      cached_kernel(layout_->plan, gpu.architecture(), KernelCache(), grid).cubin;
  const Gpu::BlockingCallScope scope(gpu);
  const Driver& calls = driver();

  module_ = idle_modules.take(gpu, cubin);
  CUmodule module = module_.get();
  check(calls.cuModuleGetFunction(&launch_.kernel, module, entry_point), "find the kernel");
  check(calls.cuFuncSetAttribute(launch_.kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                 int(launch_.shared_bytes)),
        "give the kernel its shared memory");
  write_tables(module);
  if (const u32 blocks = layout_->plan.grids[grid].cluster_blocks; blocks > 1)
    clusters_ = ClusterLaunches::prepare(gpu, launch_, blocks);
  if (clusters_) urgent_stream_ = gpu.new_stream(true);
}

// Fills the kernel's constant memory, as `KernelTables` lays it out.
void PlanKernel::write_tables(CUmodule module) const {
  std::vector<u8> role_layouts;
  std::vector<u8> ends;
  const auto append = [](std::vector<u8>& bytes, const auto& item) {
    const auto* first = reinterpret_cast<const u8*>(&item);
    bytes.insert(bytes.end(), first, first + sizeof item);
  };
  for (const u32 role : layout_->plan.roles_in(grid_)) {
    append(role_layouts, layout_->addresses.role_layouts[role]);
    for (const RingView& end : layout_->addresses.ends[role]) append(ends, end);
  }
  role_layouts.insert(role_layouts.end(), ends.begin(), ends.end());
  CUdeviceptr address = 0;
  check(driver().cuModuleGetGlobal(&address, nullptr, module, tables_name), "find the kernel");
  // A copy from pageable memory has read its source when it returns.
  check(driver().cuMemcpyHtoDAsync(address, role_layouts.data(), role_layouts.size(), stream()),
        "prepare the GPU's memory");
}

void PlanKernel::launch(u64 number) {
  Lease lease{signals(), number, 0, options_.mode == Mode::launch};
  HostCommands* commands_address = &commands();
  std::array<void*, 2> arguments{&lease, static_cast<void*>(&commands_address)};
  if (clusters_) return clusters_->launch(number, stream(), arguments.data());
  check(driver().cuLaunchCooperativeKernel(launch_.kernel, launch_.blocks, 1, 1, launch_.threads, 1,
                                           1, launch_.shared_bytes, stream(), arguments.data()),
        "launch the kernel");
}

void PlanKernel::warm_up() {
  const Gpu::BlockingCallScope scope(gpu());
  Lease lease{};
  HostCommands* none = nullptr;
  std::array<void*, 2> arguments{&lease, static_cast<void*>(&none)};
  const char* action = "launch the kernel";
  check(driver().cuLaunchCooperativeKernel(launch_.kernel, 1, 1, 1, launch_.threads, 1, 1,
                                           launch_.shared_bytes, stream(), arguments.data()),
        action);
  check(driver().cuStreamSynchronize(stream()), action);
}

// In launch mode no further launch may come.
bool PlanKernel::has_turned_over(std::optional<u64>& asked) {
  if (options_.mode != Mode::launch) return LaunchChain::has_turned_over(asked);
  if (!asked) asked = begun();
  const Gpu::Context context(gpu());
  return begun() > *asked || idle();
}

void PlanKernel::serve() {
  if (options_.mode == Mode::launch) return launch_for_each_record();
  try {
    LaunchChain::serve();
  } catch (const DeviceFault&) {
    throw;
  } catch (...) {
    if (clusters_) cancel_clusters();
    throw;
  }
  if (clusters_) cancel_clusters();
}

// The same kernel exchanges by stamped words when it finds itself in no cluster.
void PlanKernel::watch() {
  if (!clusters_ || !clusters_->is_stuck(begun())) return;
  cancel_clusters();
  clusters_.reset();
  move_to(urgent_stream_);
  if (!options_.log) return;
  options_.log("other work leaves no room for clusters on " + gpu().name() +
               ", so stages now exchange through its memory, which is slower");
}

// Some blocks of a launch may be placed while its supervisor is not, so the host ends their wait.
void PlanKernel::cancel_clusters() {
  clusters_.value().cancel(commands());
  const char* action = "cancel the kernel's launches";
  check(driver().cuMemcpyHtoDAsync(bit_cast<CUdeviceptr>(&signals()->expired.value), &never,
                                   sizeof never, urgent_stream_.get()),
        action);
  check(driver().cuStreamSynchronize(urgent_stream_.get()), action);
}

// Prints the timeline. A copy to pageable memory is complete when it returns.
void PlanKernel::after_last_launch() const {
  if (!wants_timeline()) return;
  const auto timeline = std::make_unique<Timeline>();
  CUdeviceptr address = 0;
  check(driver().cuModuleGetGlobal(&address, nullptr, module_.get(), timeline_name),
        "find the timeline");
  check(driver().cuMemcpyDtoHAsync(timeline.get(), address, sizeof(Timeline), stream()),
        "read the timeline");
  std::cerr << timeline_text(layout_->plan, grid_, *timeline);
}

// Changes whenever a source, or a stage on another processor, has sent a record or ended.
u64 PlanKernel::sent_by_others() const {
  u64 sum = 0;
  for (u32 role = 0; role < layout_->plan.roles.size(); ++role) {
    if (layout_->plan.roles[role].grid == grid_) continue;
    sum += layout_->produced(role) + (layout_->ended(role) ? 1 : 0);
  }
  return sum;
}

// Whether the last launch has left work: its own, or what one role has passed to another.
bool PlanKernel::has_more() const {
  u64 exit_reason = 0;
  u32 roles = 0;
  for (const u32 role : layout_->plan.roles_in(grid_)) {
    ++roles;
    for (u32 team = 0; team < layout_->plan.roles[role].teams(); ++team) {
      exit_reason |= load_acquire<Scope::system>(
          &layout_->addresses.role_layouts[role].team_counters[team].exit_reason);
    }
  }
  return roles > 1 ? exit_reason != 0 : (exit_reason & TeamCounters::has_more) != 0;
}

// In each launch a team takes the one record that is ready for it, so a record needs a launch for
// each role that it passes.
void PlanKernel::launch_for_each_record() {
  const u32 spins = spins_among(layout_->plan, 1);
  std::optional<u64> served;
  for (Backoff backoff(spins); !is_stopping(); backoff.pause()) {
    const u64 sent = sent_by_others();
    if (sent == served && !has_more()) continue;
    served = sent;
    launch_next();
    for (Backoff running(spins); !idle();) running.pause();
    backoff = Backoff(spins);
  }
}

}  // namespace headrace::detail
