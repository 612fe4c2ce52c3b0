// One launch of a user's kernel, through all its leases.
#pragma once

#include <optional>

#include "backend/backend.hpp"
#include "run/run_state.hpp"

namespace headrace::detail {

// Each launch takes these over from the last, where nothing else still uses them. No report is
// freed sooner, since that would wait for the running kernel.
struct LaunchMemory {
  u32 launches = 0;
  std::vector<Memory> reports;
  Memory workspace;
  u64 workspace_bytes = 0;
};

// Any thread may call these.
class KernelLaunch {
 public:
  // Keeps `kept` until the last block has left.
  KernelLaunch(const Executor& executor, const TeamMemory& space, Program program,
               LaunchMemory& launch_memory, std::shared_ptr<void> kept);

  // `Status::ok` while the blocks work.
  Status standing() const;
  bool wait(Duration timeout);
  void stop(Duration timeout);
  // False if a block is still at work.
  bool halt(Duration timeout);
  u64 leases() const;

  // For a loop.
  HostReport& report() const { return *reinterpret_cast<HostReport*>(report_.get()); }
  std::optional<u64> set(const void* values, u32 bytes, Duration timeout);

 private:
  void rethrow() const;

  Memory report_;
  std::shared_ptr<RunState> run_state_ = std::make_shared<RunState>();
  std::mutex halting_;  // for the next
  std::unique_ptr<Execution> execution_;
  std::mutex setting_;  // for the next
  u32 version_ = 0;
};

}  // namespace headrace::detail
