#include "backend/cuda/launch_chain.hpp"

#include <algorithm>
#include <utility>

#include "base/background_thread.hpp"

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;

// Launches queued behind the running one. They carry the run over a stall of the host, and a call
// such as `cudaFree` waits for all of them.
constexpr u64 successors = 2;

class CudaExecution final : public Execution {
 public:
  CudaExecution(std::shared_ptr<LaunchChain> leases, const FailureHandler& fail)
      : leases_(std::move(leases)) {
    // A kernel's first launch waits for those that are running.
    const Gpu::Turn turn(leases_->gpu());
    std::promise<void> ended;
    std::future<void> early_end = ended.get_future();
    launcher_.emplace("headrace-lease", [own = leases_, fail, ended = std::move(ended)]() mutable {
      try {
        own->keep_running();
        ended.set_value();
      } catch (...) {
        fail(std::current_exception());
        ended.set_exception(std::current_exception());
      }
    });
    const Clock::time_point deadline = deadline_after(10s);
    while (leases_->begun() == 0 && !leases_->has_finished()) {
      if (early_end.wait_for(50us) == std::future_status::ready) {
        early_end.get();
        break;
      }
      if (Clock::now() < deadline) continue;
      leases_->stop();
      throw Error("the kernel did not start within 10 s; other work is holding " +
                  leases_->gpu().name());
    }
  }

  // The multiprocessors are free for the next run once this returns true.
  bool halt(Duration patience) override {
    leases_->stop();
    // Its last launches may be queued behind another grid.
    const Gpu::Haste haste(leases_->gpu());
    if (!launcher_->join_until(deadline_after(patience))) return false;
    leases_->vacate();
    return true;
  }

  u64 leases() const override { return leases_->begun(); }

  // All of the card's grids are hurried, since this one may be queued behind another.
  void hurry(bool is_hurried) override {
    if (!is_hurried) return haste_.reset();
    if (!haste_) haste_.emplace(leases_->gpu());
  }

  // Left alone, the kernel would hold the GPU, and every call that waits for it, for ever.
  void evict() override { leases_->stop(HostCommands::trap); }

  void abandon() override { leases_->vacate(); }

  std::string aftermath() const override {
    return std::string(
               "Its kernel was ended, so the process must be restarted to use the GPU again") +
           (leases_->gpu().is_under_mps() ? ", and under MPS so must the card's other programs"
                                          : "");
  }

 private:
  std::shared_ptr<LaunchChain> leases_;
  std::optional<Gpu::Haste> haste_;
  std::optional<BackgroundThread> launcher_;
};

}  // namespace

LaunchChain::LaunchChain(Gpu& gpu, Memory commands, std::shared_ptr<CUstream_st> stream,
                         u32 multiprocessors, Duration term)
    : gpu_(gpu), commands_(std::move(commands)), stream_(std::move(stream)), term_(term) {
  tenancy_.emplace(gpu, multiprocessors, this->commands(), term);
}

// This is also where a fault in the kernel shows.
bool LaunchChain::idle() const {
  const CUresult result = driver().cuStreamQuery(stream());
  if (result == CUDA_ERROR_NOT_READY) return false;
  check(result, "keep the kernel running");
  return true;
}

void LaunchChain::keep_running() {
  const Gpu::Context context(gpu_);
  try {
    serve();
  } catch (...) {
    stop();
    drain();
    throw;
  }
  drain();
  idle();
  conclude();
}

void LaunchChain::serve() {
  const Duration nap = std::min<Duration>(term_ / 4, 2ms);
  while (!stopping_ && !has_finished()) {
    while (launched_ < begun() + successors && !stopping_) {
      launch_next();
      // A launch that blocks keeps other threads out of the driver, and the nap is their turn.
      if (idle()) break;
    }
    if (idle() && begun() != launched_ && !stopping_ && !has_finished()) {
      throw InputError(
          "a block ended without reporting in; begin the kernel with `headrace::Grid grid(lease)`");
    }
    std::unique_lock lock(mutex_);
    stopped_.wait_for(lock, nap, [&] { return is_stopping(); });
  }
}

// The last launches are over within microseconds, unless a block is still at work or they are
// queued behind other work, which may be a grid on a long lease.
void LaunchChain::drain() const {
  const Gpu::Haste haste(gpu_);
  for (u32 looks = 0; driver().cuStreamQuery(stream()) == CUDA_ERROR_NOT_READY; ++looks) {
    if (looks >= 100) std::this_thread::sleep_for(50us);
  }
}

void LaunchChain::stop(u64 ending) {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  if (tenancy_) tenancy_->order(ending);
  stopped_.notify_one();
}

void LaunchChain::vacate() {
  const std::scoped_lock lock(mutex_);
  tenancy_.reset();
}

std::unique_ptr<Execution> start_leases(std::shared_ptr<LaunchChain> leases,
                                        const FailureHandler& fail) {
  return std::make_unique<CudaExecution>(std::move(leases), fail);
}

}  // namespace headrace::detail
