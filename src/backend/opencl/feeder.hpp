// A feeder runs one role's stage on an OpenCL device, by sending its calls there in batches.
#pragma once

#include "backend/cpu/executor.hpp"
#include "backend/opencl/device.hpp"

namespace headrace::detail::opencl {

// How a role's stage is to run on a device.
struct LaunchConfig {
  Device* device;
  bool resident;
  u32 groups;  // the most work-groups
};

// Both compile the stage, and throw `InputError` if that fails.
void compile(const BoundStage& stage, const LaunchConfig& launch_config);
std::unique_ptr<Offload> open_feeder(const PlanLayout& layout, u32 role,
                                     const LaunchConfig& launch_config);

}  // namespace headrace::detail::opencl
