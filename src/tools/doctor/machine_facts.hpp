#pragma once

#include <headrace/counters.hpp>
#include <headrace/doctor.hpp>
#include <optional>

#include "backend/gpu_facts.hpp"
#include "backend/opencl/device.hpp"

namespace headrace::detail {

// All that `diagnose` has seen.
struct MachineFacts {
  std::optional<GpuFacts> gpu;
  std::string why_no_gpu;
  std::string why_no_compiler;                             // for a GPU that is there
  std::optional<std::vector<opencl::DeviceFacts>> opencl;  // in place of those, if asked for
  double link_gb_per_s = 0;
  std::optional<u64> locked_bytes;  // the limit, if there is one
  u32 cores = 0;

  std::string backend;  // of the round trip
  bool trip_on_gpu = false;
  Latency trip;
  std::string why_no_trip;
};

std::vector<Finding> findings_of(const MachineFacts& seen);

}  // namespace headrace::detail
