// Checks that a user's kernel fits the GPU, and launches it cooperatively.
#include "backend/cuda/user_kernel.hpp"

#include <algorithm>
#include <utility>

namespace headrace::detail {
namespace {

CUfunction load(Gpu& gpu, const Program& program) {
  using std::to_string;
  const Driver& calls = driver();
  auto* kernel = static_cast<CUfunction>(program.find_kernel());
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    check(calls.cuFuncGetAttribute(&value, which, kernel), "query the kernel");
    return u32(value);
  };
  const u64 threads = program.threads.count();
  const u32 most_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (threads == 0 || threads % 32 != 0 || threads > most_threads) {
    throw InputError("this kernel cannot have blocks of " + to_string(threads) +
                     " threads; give a multiple of 32, up to " + to_string(most_threads));
  }
  const u32 room = gpu.shared_bytes() - attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  if (program.shared_bytes > room) {
    throw InputError("a block cannot have " + to_string(program.shared_bytes) +
                     " bytes of shared memory; give at most " + to_string(room));
  }
  // The limit is the function's, which another launch may share.
  check(
      calls.cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, int(room)),
      "give the kernel its shared memory");
  int each = 0;
  check(calls.cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, int(threads),
                                                          program.shared_bytes),
        "query the kernel");
  if (const u32 most = each * gpu.multiprocessors(); program.blocks.count() > most) {
    throw InputError(to_string(program.blocks.count()) + " blocks are too many: " + gpu.name() +
                     " holds " + to_string(most) +
                     " of this kernel's at once; give each more work");
  }
  return kernel;
}

class OwnKernel final : public LaunchChain {
 public:
  // The GPU spreads blocks out, so each of the first may take a multiprocessor.
  OwnKernel(Gpu& gpu, std::shared_ptr<CUstream_st> stream, CUfunction kernel, UserKernelSetup setup,
            Duration lease_length)
      : LaunchChain(gpu, setup.commands, std::move(stream),
                    std::min(setup.launch_state.blocks, gpu.multiprocessors()), lease_length),
        kernel_(kernel),
        setup_(std::move(setup)) {
    check(driver().cuMemsetD8Async(bit_cast<CUdeviceptr>(setup_.workspace.data()), 0,
                                   setup_.workspace.size(), this->stream()),
          "prepare the GPU's memory");
    std::vector<void*>& arguments = setup_.program.arguments;
    arguments.insert(arguments.begin(), &setup_.launch_state);
  }

 private:
  void launch(u64 number) override {
    Program& program = setup_.program;
    const auto [blocks, threads] = std::pair(program.blocks, program.threads);
    setup_.launch_state.lease.number = number;
    check(driver().cuLaunchCooperativeKernel(kernel_, blocks.x, blocks.y, blocks.z, threads.x,
                                             threads.y, threads.z, program.shared_bytes, stream(),
                                             program.arguments.data()),
          "launch the kernel");
  }

  CUfunction kernel_;
  UserKernelSetup setup_;
};

}  // namespace

std::shared_ptr<LaunchChain> user_kernel(Gpu& gpu, std::shared_ptr<CUstream_st> stream,
                                         UserKernelSetup setup, Duration lease_length) {
  if (!setup.program.find_kernel) {
    throw InputError("this code is not compiled for a GPU; use nvcc, or set `backend` to cpu");
  }
  const Gpu::BlockingCallScope scope(gpu);
  CUfunction kernel = load(gpu, setup.program);
  return std::make_shared<OwnKernel>(gpu, std::move(stream), kernel, std::move(setup),
                                     lease_length);
}

}  // namespace headrace::detail
