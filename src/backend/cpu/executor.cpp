// Executes a plan on threads. They hold leases as a GPU's blocks do, which costs next to nothing
// and lets every machine test the hand-over.
#include "backend/cpu/executor.hpp"

#include <sched.h>

#include <algorithm>
#include <headrace/detail/engine/role_loop.hpp>
#include <headrace/error.hpp>
#include <utility>
#include <vector>

#include "backend/cpu/user_kernel.hpp"
#include "base/background_thread.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

// The threads of the program's writer and reader.
constexpr u32 host_threads = 2;

bool has_raw_samples(const StageHeader& stage_header) {
  return std::ranges::any_of(stage_header.full_scales, [](u32 scale) { return scale != 0; });
}

// Calls a role's stages in turn, each compiled on its own. Fusing them still saves the ring between
// them.
class CalledChain {
 public:
  CalledChain(const Plan& plan, const RolePlan& role, Offload* offload, const Lease& lease)
      : plan_(plan), role_(role), offload_(offload), lease_(lease) {}

  void run(const HostTeam& team, Call& call, const u8* stage_data) const {
    for (const u32 index : role_.nodes) {
      const BoundStage& stage = plan_.checked.nodes[index].stage;
      const auto& stage_header = *reinterpret_cast<const StageHeader*>(stage_data);
      if (index != role_.nodes[0] && call.last_result == 0 && !call.pass_on(team)) return;
      if (call.reaches(stage.facts.gives_last_result)) {
        if (has_raw_samples(stage_header) && !plan_.rings[role_.in_rings[0].ring].spec.lies_apart())
          stage.code->flag_samples(stage_data + sizeof(StageHeader), team, call, stage_header);
        if (offload_ != nullptr) return offload_->run(call, stage_data, lease_);
        call.is_last_stage = index == role_.nodes.back();
        stage.code->run(stage_data + sizeof(StageHeader), team, call, stage_header);
      }
      stage_data += stage_bytes(stage);
    }
  }

 private:
  const Plan& plan_;
  const RolePlan& role_;
  Offload* offload_;
  const Lease& lease_;
};

// What the threads share.
struct CpuGrid {
  explicit CpuGrid(std::shared_ptr<PlanLayout> plan_layout)
      : layout(std::move(plan_layout)),
        control(layout->addresses.signals[0]),
        may_begin(layout->plan.roles.size()) {}

  void open_gate(u32 role) {
    may_begin[role] = true;
    may_begin[role].notify_all();
  }

  void serve(u32 index, u32 unit, std::unique_ptr<Offload> offload) const {
    may_begin[index].wait(false);
    const RolePlan& role = layout->plan.roles[index];
    Lease lease{control, 0, spins_among(layout->plan), false};
    const CalledChain chain(layout->plan, role, offload.get(), lease);
    try {
      for (u64 expired = lease.expired(); expired != never; expired = lease.expired()) {
        if (offload && lease.number != 0) offload->renew();
        lease.number = expired + 1;
        RoleLoop(layout->config_of(index), chain, lease, Solo{}, unit, nullptr).serve();
      }
    } catch (const ScratchOverrun&) {
      throw Error(
          layout->plan.name_of(role) +
          ": took more working memory than it declared; raise its scratch_bytes, and resize "
          "each output once");
    }
  }

  // Tells the watchdog that a thread that has exited is in no later lease.
  void mark_exited(u32 role, u32 unit) const {
    const RoleLayout& role_layout = layout->addresses.role_layouts[role];
    if (unit % role_layout.units != 0) return;
    store_relaxed<Scope::system>(&role_layout.team_counters[unit / role_layout.units].exited_lease,
                                 never);
  }

  // Does the job of a GPU's supervisor block: ends each lease after `lease_length`, and all of them
  // at the stop.
  void expire_leases(Duration lease_length, const std::future<void>& stop) {
    for (Duration age{};;) {
      const Duration nap = std::min(lease_length - age, short_lease);
      if (stop.wait_for(nap) != std::future_status::timeout) break;
      age += nap;
      if (age < lease_length && !shorten) continue;
      store_relaxed<Scope::gpu>(&control->expired.value, leases++);
      age = {};
    }
    store_relaxed<Scope::gpu>(&control->expired.value, never);
    for (u32 role = 0; role < may_begin.size(); ++role) open_gate(role);
  }

  std::shared_ptr<PlanLayout> layout;
  GridSignals* control;
  std::vector<std::atomic<bool>> may_begin;  // by role
  std::atomic<u64> leases = 1;
  std::atomic<bool> shorten = false;
};

class CpuExecution final : public Execution {
 public:
  CpuExecution(std::shared_ptr<PlanLayout> layout, Duration lease_length,
               const BranchFailureHandler& fail, CorePool& cores, Offloads offloads)
      : grid_(std::make_shared<CpuGrid>(std::move(layout))) {
    threads_.emplace_back("headrace-lease",
                          [grid = grid_, lease_length, stop = stop_->get_future()] {
                            grid->expire_leases(lease_length, stop);
                          });
    const Plan& plan = grid_->layout->plan;
    for (u32 role = 0; role < plan.roles.size(); ++role) {
      if (!plan.is_staged(plan.roles[role]) || plan.roles[role].on_gpu()) continue;
      for (u32 unit = 0; unit < plan.roles[role].all_units(); ++unit)
        add_thread(role, unit, fail, cores, std::move(offloads[{role, unit}]));
    }
  }

  bool halt(Duration timeout) override {
    stop_.reset();
    const Clock::time_point deadline = deadline_after(timeout);
    return std::ranges::all_of(
        threads_, [&](BackgroundThread& thread) { return thread.join_until(deadline); });
  }

  u64 leases() const override { return grid_->leases; }
  void begin(u32 role) override { grid_->open_gate(role); }
  bool has_begun(u32 role) const override { return grid_->may_begin[role]; }
  void shorten_leases(bool shorten) override { grid_->shorten = shorten; }

 private:
  void add_thread(u32 role, u32 unit, const BranchFailureHandler& fail, CorePool& cores,
                  std::unique_ptr<Offload> offload) {
    threads_.emplace_back(
        "headrace-stage",
        [grid = grid_, role, unit, fail, offload = std::move(offload)]() mutable {
          try {
            grid->serve(role, unit, std::move(offload));
          } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): it has done its job.
          } catch (...) {
            const Plan& plan = grid->layout->plan;
            fail(std::current_exception(), plan.branch_of(plan.roles[role]));
          }
          grid->mark_exited(role, unit);
        },
        cores.next());
  }

  std::shared_ptr<CpuGrid> grid_;
  // Dropping the promise is the signal, so that a failed start also stops its threads.
  std::optional<std::promise<void>> stop_{std::in_place};
  std::vector<BackgroundThread> threads_;
};

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const RunOptions& options, std::string reason)
      : options_(options), reason_(std::move(reason)) {}

  Backend kind() const override { return Backend::cpu; }

  std::string describe(const Plan& plan) const override {
    return "cpu (" + counted(plan.units_on(0), "thread") + (reason_.empty() ? "" : "; " + reason_) +
           ")";
  }

  // Unless there is a budget, roles that outnumber the cores take turns on them.
  Capacity capacity() const override {
    const u32 spare_cores = std::max(usable_cores(), host_threads + 1) - host_threads;
    const u32 budget = std::min(options_.budget, max_threads);
    return {.units = budget != 0 ? budget : spare_cores,
            .most_units = budget != 0 ? budget : max_threads,
            .samples_per_unit = 1U << 18,
            .samples_per_lane = 1U << 17,
            .replica_units = 4,
            .samples_per_share = 1U << 15,
            .slice_bytes = 64 * 1024};
  }

  u32 processors() const override { return usable_cores(); }

  std::unique_ptr<Execution> prepare(std::shared_ptr<PlanLayout> layout, u32 /*grid*/,
                                     BranchFailureHandler fail, CorePool& cores) const override {
    return prepare_threads(std::move(layout), options_.lease, fail, cores);
  }

  std::unique_ptr<Execution> launch(UserKernelSetup setup, FailureHandler fail) const override {
    return start_own_threads(std::move(setup), options_.lease, fail);
  }

 private:
  RunOptions options_;
  std::string reason_;
};

}  // namespace

std::unique_ptr<Execution> prepare_threads(std::shared_ptr<PlanLayout> layout, Duration lease,
                                           const BranchFailureHandler& fail, CorePool& cores,
                                           Offloads offloads) {
  return std::make_unique<CpuExecution>(std::move(layout), lease, fail, cores, std::move(offloads));
}

// About a millisecond while every thread has a core, and a microsecond or two otherwise.
u32 spins_among(u64 threads) { return threads <= usable_cores() ? 20'000 : 30; }

u32 spinning_threads(const Plan& plan) {
  const auto ends = std::ranges::count_if(
      plan.roles, [&](const RolePlan& role) { return !plan.is_staged(role); });
  return u32(plan.units_on(0) + ends);
}

u32 spins_among(const Plan& plan, u32 more) { return spins_among(spinning_threads(plan) + more); }

std::unique_ptr<Executor> open_cpu(const RunOptions& options, std::string reason) {
  return std::make_unique<CpuExecutor>(options, std::move(reason));
}

}  // namespace headrace::detail
