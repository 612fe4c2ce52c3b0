// Executes a plan's grids on a GPU.
#include "backend/cuda/executor.hpp"

#include <cstdlib>
#include <utility>

#include "backend/cuda/compiler.hpp"
#include "backend/cuda/gpu_facts.hpp"
#include "backend/cuda/gpu_memory.hpp"
#include "backend/cuda/gpu_pool.hpp"
#include "backend/cuda/launcher.hpp"
#include "backend/cuda/memory_registration.hpp"
#include "backend/cuda/nvrtc.hpp"
#include "backend/cuda/plan_kernel.hpp"
#include "backend/cuda/user_kernel.hpp"
#include "backend/gpu_capacity.hpp"
#include "base/owner_process.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

// HEADRACE_DEVICES lists the GPU that each `device` stands for.
u32 ordinal_of(u32 device) {
  const char* list = secure_getenv("HEADRACE_DEVICES");
  if (list == nullptr) return device;
  const std::vector<std::string_view> ordinals = split(list, ",");
  const auto ordinal = device < ordinals.size() ? to_number<u32>(ordinals[device]) : std::nullopt;
  if (ordinal) return *ordinal;
  throw InputError("HEADRACE_DEVICES " + in_quotes(list) + " gives no GPU for `device` " +
                   number_text(device) + "; list one for each, as in 0,0");
}

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(const RunOptions& options, u32 device, u32 number)
      : options_(options), gpu_(Gpu::get(ordinal_of(device))), number_(number) {}

  Backend kind() const override { return Backend::cuda; }

  std::string describe(const Plan& plan) const override {
    return "cuda (" + gpu_.name() + ", " + blocks_text(plan, number_) +
           (options_.mode == Mode::launch ? ", a launch for each record)" : ")");
  }

  Capacity capacity() const override {
    return gpu_capacity(options_, {gpu_.multiprocessors(), gpu_.free_multiprocessors(),
                                   gpu_.shared_bytes(), compiles_clusters(gpu_.architecture())});
  }

  std::unique_ptr<Executor> open_another(u32 device, u32 gpu) const override {
    return std::make_unique<CudaExecutor>(options_, device, gpu);
  }

  bool enable_peer_access(const Executor& peer) const override {
    return secure_getenv("HEADRACE_NO_PEER_ACCESS") == nullptr &&
           gpu_.enable_peer_access(dynamic_cast<const CudaExecutor&>(peer).gpu_);
  }

  u32 processors() const override { return gpu_.multiprocessors(); }
  GpuFacts gpu_facts() const override { return query_gpu_facts(gpu_); }
  std::string memory_shortage(u64 bytes) const override { return gpu_.memory_shortage(bytes); }
  Memory allocate_host(u64 bytes) const override { return gpu_.allocate_host(bytes); }
  std::shared_ptr<const TeamMemory> team_memory() const override {
    return std::make_shared<GpuMemory>(gpu_);
  }
  std::shared_ptr<const MemoryRegistration> registration(BufferPlace place) const override {
    return make_registration(gpu_, place == BufferPlace::gpu);
  }

  std::string inspect(const Plan& plan, u32 grid) const override {
    return inspect_kernel(plan, gpu_.architecture(), grid);
  }

  u32 static_shared_bytes(const Plan& plan, u32 grid) const override {
    return static_shared_bytes_of(plan, gpu_.architecture(), grid);
  }

  std::unique_ptr<Execution> prepare(std::shared_ptr<PlanLayout> layout, u32 grid,
                                     BranchFailureHandler fail,
                                     CorePool& /*cores*/) const override {
    return execution_of(
        std::make_shared<PlanKernel>(gpu_, std::move(layout), grid, options_, *idle_modules_),
        [fail](const std::exception_ptr& error) { fail(error, 0); });
  }

  std::unique_ptr<Offload> open_launcher(const PlanLayout& layout, u32 role) const override {
    std::shared_ptr<NodeStream>& stream =
        node_streams_[layout.plan.name_of(layout.plan.roles[role])];
    if (!stream) stream = std::make_shared<NodeStream>(gpu_);
    return make_launcher(gpu_, stream, layout, role);
  }

  std::unique_ptr<Execution> launch(UserKernelSetup setup, FailureHandler fail) const override {
    if (!stream_) stream_ = gpu_.new_stream();
    auto execution =
        execution_of(user_kernel(gpu_, stream_, std::move(setup), options_.lease), fail);
    execution->begin(0);
    return execution;
  }

 private:
  RunOptions options_;
  Gpu& gpu_;
  u32 number_;  // among the plan's GPUs
  std::shared_ptr<IdleModules> idle_modules_ = std::make_shared<IdleModules>();
  mutable std::shared_ptr<CUstream_st> stream_;                              // of a user's kernels
  mutable std::map<std::string, std::shared_ptr<NodeStream>> node_streams_;  // by launched node
};

}  // namespace

std::unique_ptr<Executor> open_cuda(const RunOptions& options, bool compiles) {
  // A child of `fork` must not wait for a start of the driver that its parent had under way.
  static const OwnerProcess first_use;
  static std::atomic<bool> is_absent = false;
  if (!is_absent.exchange(false) && first_use.is_inherited())
    throw CudaAbsent(forked_driver_message);
  try {
    driver();
  } catch (const CudaAbsent&) {
    is_absent = true;
    throw;
  }
  if (compiles) nvrtc();
  return std::make_unique<CudaExecutor>(options, options.device, 1);
}

std::shared_ptr<GpuPool> open_gpu_pool(u32 device) {
  return make_gpu_pool(Gpu::get(ordinal_of(device)));
}

}  // namespace headrace::detail
