// What `headrace doctor` measures on a machine.
#pragma once

#include <headrace/counters.hpp>
#include <headrace/doctor.hpp>
#include <optional>

#include "backend/gpu_facts.hpp"
#include "backend/opencl/device.hpp"

namespace headrace::detail {

// Gathered by `diagnose`, and judged by `findings_of`.
struct MachineFacts {
  std::optional<GpuFacts> gpu;
  std::string why_no_gpu;
  std::string why_no_compiler;                             // for a GPU that is there
  std::optional<std::vector<opencl::DeviceFacts>> opencl;  // in place of `gpu`, if asked for
  double link_gb_per_s = 0;
  std::optional<u64> locked_bytes;  // the limit, if there is one
  u64 socket_buffer_bytes = 0;      // that a `udp` node is granted
  u32 cores = 0;

  std::string backend;  // of the round trip
  bool trip_on_gpu = false;
  Latency trip;
  std::string why_no_trip;
};

std::vector<Finding> findings_of(const MachineFacts& facts);

}  // namespace headrace::detail
