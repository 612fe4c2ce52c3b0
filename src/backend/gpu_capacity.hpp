// How much of a GPU a plan may use. It needs no CUDA, so that any machine can plan for a GPU.
#pragma once

#include <headrace/options.hpp>
#include <string>

#include "plan/plan.hpp"

namespace headrace::detail {

// What a GPU has to offer, where other runs hold all but `free` of its multiprocessors.
// By default, an idle H100.
struct GpuSize {
  u32 multiprocessors = 132;
  u32 free = 132;
  u32 shared_bytes = 227 * 1024;  // that a block may have
  bool has_clusters = true;       // and a compiler for their stores
};

Capacity gpu_capacity(const RunOptions& options, const GpuSize& gpu = {});

// Such as "41 blocks".
std::string blocks_text(const Plan& plan, u32 gpu);

}  // namespace headrace::detail
