// The chain of launches that keeps a kernel on the GPU: a plan's, or a user's own.
#pragma once

#include <condition_variable>
#include <optional>

#include "backend/cuda/gpu.hpp"
#include "backend/executor.hpp"

namespace headrace::detail {

class LaunchChain {
 public:
  LaunchChain(Gpu& gpu, Memory commands, std::shared_ptr<CUstream_st> stream, u32 multiprocessors,
              Duration lease_length);
  virtual ~LaunchChain() = default;

  bool has_room() const { return multiprocessors_ <= gpu_.free_multiprocessors(); }
  // Comes before `keep_running`. Throws `Error` if there is no room.
  void reserve_multiprocessors();
  // Makes the kernel's first launch, which waits for those that are running, with one that does
  // nothing.
  virtual void warm_up() {}

  // Launches until `stop`, or until the grid has finished. Returns once the last launch has ended.
  // For one thread.
  void keep_running();

  // A plain store, which never waits for CUDA. Only a plan's grid obeys a trap.
  void stop(u64 ending = HostCommands::stop);

  // Whether a launch has ended since the first call with this `asked`, which starts empty. Leases
  // are short until then.
  virtual bool has_turned_over(std::optional<u64>& asked);

  // Ends the reservation, after a stop.
  void release_multiprocessors();

  // The newest lease whose blocks have all reported in.
  u64 begun() const { return load_relaxed<Scope::system>(&commands().begun.value); }
  bool has_finished() const { return load_relaxed<Scope::system>(&commands().finished.value) != 0; }
  Gpu& gpu() const { return gpu_; }

 protected:
  virtual void launch(u64 number) = 0;
  // Keeps further launches queued behind the running one.
  virtual void serve();
  // Called often by `serve`, after it has filled the queue.
  virtual void watch() {}
  // Called after the last launch has ended, unless one has failed.
  virtual void after_last_launch() const {}

  void launch_next() { launch(++launched_); }
  // Goes on after the last lease that began, on another stream. The launches that are left on this
  // one must do nothing.
  void move_to(std::shared_ptr<CUstream_st> stream);
  bool idle() const;
  bool is_stopping() const { return stopping_; }
  HostCommands& commands() const { return *reinterpret_cast<HostCommands*>(commands_.get()); }
  CUstream stream() const { return stream_.get(); }

 private:
  void drain() const;
  void set_lease_length(Duration length);

  Gpu& gpu_;
  Memory commands_;
  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<CUstream_st> former_stream_;
  u32 multiprocessors_;
  Duration lease_length_;
  u64 launched_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;  // for the next two
  std::optional<Gpu::Reservation> reservation_;
  std::condition_variable stopped_;
};

// Its `begin` runs the chain on a thread of its own.
std::unique_ptr<Execution> execution_of(std::shared_ptr<LaunchChain> chain,
                                        const FailureHandler& fail);

}  // namespace headrace::detail
