// `iterate`: runs an iterative method in one persistent kernel, with no launch for each step.
// docs/reference/iterate.md is its manual.
#pragma once

#include <headrace/detail/engine/user_kernel/iterate_loop.hpp>
#include <headrace/roles.hpp>
#include <optional>

namespace headrace {

struct IterateOptions {
  // 0 takes `Resident::processors`.
  u32 blocks = 0;
  // The loop ends after this many steps at the latest.
  u64 steps = ~u64{0};
};

namespace detail {

class IterationBase {
 public:
  explicit IterationBase(std::shared_ptr<KernelLaunch> launch) : launch_(std::move(launch)) {}

  // The steps done so far: as of the last checkpoint, and exact at the end.
  u64 steps() const;
  // True once the loop has ended. Throws its error.
  bool wait(Duration timeout = forever) const;
  // Whether the step's own test has ended it.
  bool has_converged() const;
  // Ends the loop at the next checkpoint, as if that were its limit. It does not wait.
  void cancel() const;

 protected:
  std::optional<u64> set_bytes(const void* values, u32 bytes, Duration timeout) const;

 private:
  std::shared_ptr<KernelLaunch> launch_;
};

}  // namespace detail

// The host's view of a loop. Any thread may use it.
template <class Step>
class Iteration : public detail::IterationBase {
 public:
  using IterationBase::IterationBase;

  // Replaces the step's member `live`. Returns the first step that has the new value, or nothing if
  // the loop ends, or the time is up, before it has taken it.
  template <class Own = Step>
  std::optional<u64> set(const decltype(Own::live)& live, Duration timeout = forever) const {
    static_assert(sizeof live <= detail::max_value_bytes, "`live` has at most 224 bytes");
    return set_bytes(&live, sizeof live, timeout);
  }
};

#ifdef __CUDACC__
inline namespace with_gpu_code {
#endif

// Starts the loop, and returns once every block is running.
template <class Step>
Iteration<Step> iterate(Resident& resident, const Step& step, IterateOptions options = {}) {
  using OnGpu = detail::LoopMemory<Step, detail::threads_of<Step>>;
  const bool on_cpu = resident.backend() == Backend::cpu;
  detail::Program program{options.blocks != 0 ? options.blocks : resident.processors(),
                          detail::threads_of<Step>,
                          u32(round_up<u64>(sizeof(typename OnGpu::Shared), 16)),
                          on_cpu ? detail::LoopMemory<Step, 1>(step).bytes : OnGpu(step).bytes};
#ifdef __CUDACC__
  detail::bind_kernel(program, detail::iterate_on_gpu<Step>, step, options.steps);
#endif
  if constexpr (!detail::is_gpu_only<Step>) {
    program.run_block = [step, options](const detail::LaunchState& launch_state, u32 block) {
      detail::iterate_on_cpu(launch_state, block, step, options.steps);
    };
  }
  return Iteration<Step>(detail::ResidentAccess::start(resident, std::move(program)));
}

#ifdef __CUDACC__
}  // namespace with_gpu_code
#endif

}  // namespace headrace
