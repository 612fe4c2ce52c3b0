// A description of a GPU that needs no CUDA header.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <optional>
#include <string>

namespace headrace::detail {

// What a GPU and its driver say of themselves. What they do not say is empty, or 0.
struct GpuFacts {
  struct Link {
    u32 generation = 0;  // of PCI Express
    u32 lanes = 0;
  };

  std::string name;
  int architecture = 0;
  u32 multiprocessors = 0;
  u64 memory_bytes = 0;
  u64 used_bytes = 0;  // by all processes
  std::string driver;
  int cuda_version = 0;  // 1000 * major + 10 * minor
  bool has_watchdog = false;
  Link link;
  Link best_link;  // that the GPU and its slot allow
  std::optional<u32> other_processes;
  bool is_under_mps = false;
};

}  // namespace headrace::detail
