// `launch_roles`: runs several functions side by side in one grid, each on its own blocks.
// docs/reference/own-kernels.md is the manual.
#pragma once

#include <headrace/resident.hpp>

namespace headrace {

// `Function` has `HEADRACE_FN void operator()(Grid&) const`. One that is `__device__` says
// `static constexpr bool gpu_only = true`.
template <class Function>
struct Role {
  u32 blocks;
  Function function;
};

template <class Function>
Role(u32, Function) -> Role<Function>;

namespace detail {

// Runs the role if `position` is one of its blocks. Otherwise moves `position` past those, and
// returns false.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Function>
HEADRACE_FN bool try_run_role(const LaunchState& launch_state, BlockPosition& position,
                              const headrace::Role<Function>& role) {
  if (position.index >= role.blocks) {
    position = {position.first + role.blocks, 0, position.index - role.blocks};
    return false;
  }
  Grid grid(launch_state, {position.first, role.blocks, position.index});
  role.function(grid);
  return true;
}

#ifdef __CUDACC__
template <u32 Threads, class... Functions>
__global__ void __launch_bounds__(Threads)
    roles_on_gpu(LaunchState launch_state, headrace::Role<Functions>... roles) {
  BlockPosition position{0, 0, gpu::block_x()};
  (try_run_role(launch_state, position, roles) || ...);
}
#endif

template <class Function>
inline constexpr bool is_gpu_only = false;
template <class Function>
  requires requires { Function::gpu_only; }
inline constexpr bool is_gpu_only<Function> = Function::gpu_only;

}  // namespace detail

// nvcc and g++ make different functions of this text, so the two need different symbols.
#ifdef __CUDACC__
inline namespace with_gpu_code {
#endif

// Returns once every block is running. On a GPU each has `Threads`, and on the CPU one.
template <u32 Threads = 256, class... Functions>
void launch_roles(Resident& resident, const Role<Functions>&... roles) {
  if (((roles.blocks == 0) || ...)) throw InputError("a role has no blocks; give it 1 or more");
  detail::Program program{u32(lesser((u64{roles.blocks} + ...), u64{~0U})), Threads};
#ifdef __CUDACC__
  detail::bind_kernel(program, detail::roles_on_gpu<Threads, Functions...>, roles...);
#endif
  if constexpr (!(detail::is_gpu_only<Functions> || ...)) {
    program.run_block = [roles...](const detail::LaunchState& launch_state, u32 block) {
      detail::BlockPosition position{0, 0, block};
      (detail::try_run_role(launch_state, position, roles) || ...);
    };
  }
  detail::ResidentAccess::start(resident, std::move(program));
}

#ifdef __CUDACC__
}  // namespace with_gpu_code
#endif

}  // namespace headrace
