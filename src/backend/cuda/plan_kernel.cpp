#include "backend/cuda/plan_kernel.hpp"

#include <array>
#include <iostream>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "backend/cuda/compiler.hpp"
#include "backend/cuda/timeline.hpp"

namespace headrace::detail {

PlanKernel::PlanKernel(Card& card, std::shared_ptr<Rig> rig, u32 grid, const RunOptions& options)
    : Leases(card, card.allocate_host(sizeof(Orders)), card.new_stream(),
             rig->plan.units_on(grid) + 1, options.lease),
      rig_(std::move(rig)),
      grid_(grid),
      options_(options),
      near_bytes_(rig_->plan.near_bytes(grid)) {
  const std::string cubin =
      cached_kernel(rig_->plan, card.architecture(), KernelCache(), grid).cubin;
  const Card::Turn turn(card);
  const Driver& calls = driver();

  CUmodule module = nullptr;
  check(calls.cuModuleLoadData(&module, cubin.data()), "load the kernel");
  module_ = card.own(module, calls.cuModuleUnload);
  check(calls.cuModuleGetFunction(&kernel_, module, entry_point), "find the kernel");
  check(calls.cuFuncSetAttribute(kernel_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                 int(near_bytes_)),
        "give the kernel its shared memory");
  write_tables(module);
}

// As `Tables` lays them out.
void PlanKernel::write_tables(CUmodule module) const {
  std::vector<u8> wirings;
  std::vector<u8> ends;
  const auto append = [](std::vector<u8>& bytes, const auto& item) {
    const auto* first = reinterpret_cast<const u8*>(&item);
    bytes.insert(bytes.end(), first, first + sizeof item);
  };
  for (u32 role = 0; role < rig_->plan.roles.size(); ++role) {
    if (rig_->plan.roles[role].grid != grid_) continue;
    append(wirings, rig_->floor.wirings[role]);
    for (const RingView& end : rig_->floor.ends[role]) append(ends, end);
  }
  wirings.insert(wirings.end(), ends.begin(), ends.end());
  CUdeviceptr address = 0;
  check(driver().cuModuleGetGlobal(&address, nullptr, module, tables_name), "find the kernel");
  // A copy from pageable memory has read its source when it returns.
  check(driver().cuMemcpyHtoDAsync(address, wirings.data(), wirings.size(), stream()),
        "prepare the GPU's memory");
}

void PlanKernel::launch(u64 number) {
  Lease lease{rig_->floor.sides[grid_].control, number, 0, options_.mode == Mode::launch};
  Orders* orders_address = &orders();
  std::array<void*, 2> arguments{&lease, static_cast<void*>(&orders_address)};
  check(driver().cuLaunchCooperativeKernel(kernel_, blocks(), 1, 1, rig_->plan.block_threads(grid_),
                                           1, 1, near_bytes_, stream(), arguments.data()),
        "launch the kernel");
}

void PlanKernel::serve() {
  if (options_.mode == Mode::launch) return launch_for_each_record();
  Leases::serve();
}

// Prints the timeline. A copy to pageable memory is complete when it returns.
void PlanKernel::conclude() const {
  if (!wants_timeline()) return;
  const auto timeline = std::make_unique<Timeline>();
  CUdeviceptr address = 0;
  check(driver().cuModuleGetGlobal(&address, nullptr, module_.get(), timeline_name),
        "find the timeline");
  check(driver().cuMemcpyDtoHAsync(timeline.get(), address, sizeof(Timeline), stream()),
        "read the timeline");
  std::cerr << timeline_text(rig_->plan, grid_, *timeline);
}

// Changes whenever a source, or a stage on another processor, has sent a record or ended.
u64 PlanKernel::sent_by_others() const {
  u64 sum = 0;
  for (u32 role = 0; role < rig_->plan.roles.size(); ++role) {
    if (rig_->plan.roles[role].grid == grid_) continue;
    sum += rig_->produced(role) + (rig_->ended(role) ? 1 : 0);
  }
  return sum;
}

// Whether the last launch has left work: its own, or what one role has passed to another.
bool PlanKernel::has_more() const {
  u64 parting = 0;
  u32 roles = 0;
  for (u32 role = 0; role < rig_->plan.roles.size(); ++role) {
    if (rig_->plan.roles[role].grid != grid_) continue;
    ++roles;
    for (u32 team = 0; team < rig_->plan.roles[role].teams(); ++team) {
      parting |= load_acquire<Scope::system>(&rig_->floor.wirings[role].tallies[team].parting);
    }
  }
  return roles > 1 ? parting != 0 : (parting & Tally::has_more) != 0;
}

// In each launch a team takes the one record that is ready for it, so a record needs as many as it
// passes roles.
void PlanKernel::launch_for_each_record() {
  const u32 spins = spins_among(rig_->plan, 1);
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
