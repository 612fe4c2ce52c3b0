// Instantiates the embedded headers for one plan, with NVRTC. Needs no GPU.
#pragma once

#include <string>

#include "backend/kernel_cache.hpp"
#include "plan/plan.hpp"

namespace headrace::detail {

// The kernel's name. Its arguments are a `Lease` and a `HostCommands*`.
inline constexpr const char* entry_point = "headrace_grid";
inline constexpr const char* tables_name = "headrace_tables";

struct Kernel {
  std::string cubin;  // or PTX, which the driver assembles, for a GPU that NVRTC does not know
  std::string usage;  // such as "64 registers, 0 bytes of stack"
  u32 static_shared_bytes = 0;
};

// `architecture` is the compute capability times ten. A stage that does not compile throws
// `InputError`.
Kernel cached_kernel(const Plan& plan, int architecture, const KernelCache& cache, u32 grid = 1);
// The same code before it is assembled.
std::string ptx_of(const Plan& plan, int architecture, u32 grid = 1);

// Whether the code for that GPU can use clusters: see detail/platform/cluster.hpp.
bool compiles_clusters(int architecture);

}  // namespace headrace::detail
