// Executes a plan on threads, each stage of which hands its calls to an OpenCL device.
#include "backend/opencl/executor.hpp"

#include <algorithm>

#include "backend/opencl/feeder.hpp"
#include "backend/opencl/transport.hpp"
#include "base/owner_process.hpp"
#include "base/text.hpp"

namespace headrace::detail::opencl {
namespace {

class DeviceExecutor final : public Executor {
 public:
  explicit DeviceExecutor(const RunOptions& options)
      : options_(options),
        device_(Device::get(options.device)),
        cpu_(open_cpu({.lease = options.lease}, "")) {}

  Backend kind() const override { return Backend::opencl; }

  Capacity capacity() const override {
    Capacity capacity = cpu_->capacity();
    // A device that is the CPU has better use for the cores.
    capacity.feeders = device_.facts.is_cpu ? 1 : 4;
    return capacity;
  }

  std::string describe(const Plan& plan) const override {
    return "opencl (" + device_.facts.name + ", " +
           (launch_config_on(device_, plan).resident ? "resident, " : "a window of launches, ") +
           counted(plan.units_on(0), "thread") + ")";
  }

  std::string inspect(const Plan& plan, u32 /*grid*/) const override {
    for (const RolePlan& role : plan.roles) {
      if (role.offloaded) compile(plan.first_node(role).stage, launch_config_for(plan, role));
    }
    return counted(std::ranges::count(plan.roles, true, &RolePlan::offloaded), "OpenCL program") +
           " compiled";
  }

  std::unique_ptr<Execution> prepare(std::shared_ptr<PlanLayout> layout, u32 /*grid*/,
                                     BranchFailureHandler fail, CorePool& cores) const override {
    // A kernel that is already resident would slow the compiler down.
    inspect(layout->plan, 0);
    Offloads offloads;
    for (u32 role = 0; role < layout->plan.roles.size(); ++role) {
      if (!layout->plan.roles[role].offloaded) continue;
      const LaunchConfig launch_config = launch_config_for(layout->plan, layout->plan.roles[role]);
      for (u32 replica = 0; replica < layout->plan.roles[role].replicas; ++replica) {
        offloads[{role, replica}] = open_feeder(*layout, role, launch_config);
      }
    }
    return prepare_threads(std::move(layout), options_.lease, fail, cores, std::move(offloads));
  }

 private:
  static u32 feeders_in(const Plan& plan) {
    u32 count = 0;
    for (const RolePlan& role : plan.roles) count += role.offloaded ? role.replicas : 0;
    return count;
  }

  LaunchConfig launch_config_for(const Plan& plan, const RolePlan& role) const {
    const u32 number = plan.first_node(role).stage.placement.device;
    return launch_config_on(number == Placement::runs_device ? device_ : Device::get(number), plan);
  }

  // A resident work-group keeps its compute unit, so each feeder needs some of its own. Launched
  // ones come and go.
  LaunchConfig launch_config_on(Device& device, const Plan& plan) const {
    const u32 units = device.facts.compute_units;
    const u32 budget = std::min(options_.budget, units);
    const u32 each = (budget != 0 ? budget : units / 2) / std::max(feeders_in(plan), 1U);
    if (options_.mode == Mode::resident && each != 0 && supports_resident_kernel(device)) {
      return {&device, true, each};
    }
    return {&device, false, budget != 0 ? budget : 2 * units};
  }

  RunOptions options_;
  Device& device_;
  std::unique_ptr<Executor> cpu_;
};

}  // namespace
}  // namespace headrace::detail::opencl

namespace headrace::detail {

std::unique_ptr<Executor> open_opencl(const RunOptions& options) try {
  static const OwnerProcess first_use;
  if (first_use.is_inherited()) throw opencl::Absent(forked_driver_message);
  return std::make_unique<opencl::DeviceExecutor>(options);
} catch (const opencl::Absent& absent) {
  throw BackendAbsent("OpenCL", absent.what());
}

}  // namespace headrace::detail
