// Launches a kernel again for each lease, on a background thread, until it is stopped.
#include "backend/cuda/launch_chain.hpp"

#include <algorithm>
#include <map>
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
  CudaExecution(std::shared_ptr<LaunchChain> chain, FailureHandler fail)
      : chain_(std::move(chain)), fail_(std::move(fail)) {}

  void begin(u32 /*role*/) override {
    if (launcher_) return;
    chain_->reserve_multiprocessors();
    // A kernel's first launch waits for those that are running.
    const Gpu::BlockingCallScope scope(chain_->gpu());
    std::promise<void> ended;
    std::future<void> early_end = ended.get_future();
    launcher_.emplace("headrace-lease",
                      [own = chain_, fail = fail_, ended = std::move(ended)]() mutable {
                        try {
                          own->keep_running();
                          ended.set_value();
                        } catch (...) {
                          fail(std::current_exception());
                          ended.set_exception(std::current_exception());
                        }
                      });
    const Clock::time_point deadline = deadline_after(10s);
    while (chain_->begun() == 0 && !chain_->has_finished()) {
      if (early_end.wait_for(50us) == std::future_status::ready) {
        early_end.get();
        break;
      }
      if (Clock::now() < deadline) continue;
      chain_->stop();
      throw Error("the kernel did not start within 10 s; other work is holding " +
                  chain_->gpu().name());
    }
  }

  bool has_begun(u32 /*role*/) const override { return chain_->begun() != 0; }
  bool has_room() const override { return launcher_ || chain_->has_room(); }
  void warm_up() override { chain_->warm_up(); }

  // A block saves its state when it leaves a lease, and that is visible once its launch has ended.
  bool has_saved_state(u32 role) override {
    return is_halted_ || chain_->has_turned_over(asked_in_lease_[role]);
  }

  // The multiprocessors are free for the next run once this returns true.
  bool halt(Duration timeout) override {
    if (!launcher_) return true;
    chain_->stop();
    // Its last launches may be queued behind another grid.
    const Gpu::ShortLeases short_leases(chain_->gpu());
    if (!launcher_->join_until(deadline_after(timeout))) return false;
    chain_->release_multiprocessors();
    return is_halted_ = true;
  }

  u64 leases() const override { return chain_->begun(); }

  // All grids on the GPU get short leases, since this one may be queued behind another.
  void shorten_leases(bool shorten) override {
    if (!shorten) return short_leases_.reset();
    if (!short_leases_) short_leases_.emplace(chain_->gpu());
  }

  // Left alone, the kernel would hold the GPU, and every call that waits for it, for ever.
  void force_stop() override { chain_->stop(HostCommands::trap); }

  void release_processors() override { chain_->release_multiprocessors(); }

  std::string force_stop_advice() const override {
    return std::string(
               "Its kernel was ended, so the process must be restarted to use the GPU again") +
           (chain_->gpu().is_under_mps() ? ", and under MPS so must the card's other programs"
                                         : "");
  }

 private:
  std::shared_ptr<LaunchChain> chain_;
  FailureHandler fail_;
  std::map<u32, std::optional<u64>> asked_in_lease_;  // by role
  bool is_halted_ = false;
  std::optional<Gpu::ShortLeases> short_leases_;
  std::optional<BackgroundThread> launcher_;
};

}  // namespace

LaunchChain::LaunchChain(Gpu& gpu, Memory commands, std::shared_ptr<CUstream_st> stream,
                         u32 multiprocessors, Duration lease_length)
    : gpu_(gpu),
      commands_(std::move(commands)),
      stream_(std::move(stream)),
      multiprocessors_(multiprocessors),
      lease_length_(lease_length) {}

void LaunchChain::reserve_multiprocessors() {
  const std::scoped_lock lock(mutex_);
  reservation_.emplace(gpu_, multiprocessors_, commands(), lease_length_);
}

// The queued successors last until the usual length is back.
bool LaunchChain::has_turned_over(std::optional<u64>& asked) {
  if (!asked) asked = begun();
  const bool is_over = begun() > *asked;
  set_lease_length(is_over ? lease_length_ : 200us);
  return is_over;
}

void LaunchChain::set_lease_length(Duration length) {
  const std::scoped_lock lock(mutex_);
  if (reservation_ && !stopping_)
    reservation_->send_command(length == forever ? never : u64(length.count()));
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
  after_last_launch();
}

void LaunchChain::serve() {
  const Duration nap = std::min<Duration>(lease_length_ / 4, 2ms);
  while (!stopping_ && !has_finished()) {
    while (launched_ < begun() + successors && !stopping_) {
      launch_next();
      // A launch that blocks keeps other threads out of the driver, and they get in while this one
      // sleeps.
      if (idle()) break;
    }
    if (idle() && begun() != launched_ && !stopping_ && !has_finished()) {
      throw InputError(
          "a block ended without reporting in; begin the kernel with `headrace::Grid grid(lease)`");
    }
    watch();
    std::unique_lock lock(mutex_);
    stopped_.wait_for(lock, nap, [&] { return is_stopping(); });
  }
}

// The last launches are over within microseconds, unless a block is still at work or they are
// queued behind other work, which may be a grid on a long lease.
void LaunchChain::drain() const {
  const Gpu::ShortLeases short_leases(gpu_);
  const auto is_busy = [](const std::shared_ptr<CUstream_st>& stream) {
    return stream && driver().cuStreamQuery(stream.get()) == CUDA_ERROR_NOT_READY;
  };
  for (u32 polls = 0; is_busy(stream_) || is_busy(former_stream_); ++polls) {
    if (polls >= 100) std::this_thread::sleep_for(50us);
  }
}

void LaunchChain::move_to(std::shared_ptr<CUstream_st> stream) {
  former_stream_ = std::exchange(stream_, std::move(stream));
  launched_ = begun();
}

void LaunchChain::stop(u64 ending) {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  if (reservation_) reservation_->send_command(ending);
  stopped_.notify_one();
}

void LaunchChain::release_multiprocessors() {
  const std::scoped_lock lock(mutex_);
  reservation_.reset();
}

std::unique_ptr<Execution> execution_of(std::shared_ptr<LaunchChain> chain,
                                        const FailureHandler& fail) {
  return std::make_unique<CudaExecution>(std::move(chain), fail);
}

}  // namespace headrace::detail
