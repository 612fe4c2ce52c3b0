// One launch of a user's kernel, through all its leases.
#pragma once

#include <optional>

#include "backend/backend_selection.hpp"
#include "run/run_state.hpp"

namespace headrace::detail {

// Memory that each launch reuses from the last, where nothing else still uses it. Reports are kept,
// since freeing one would wait for the running kernel.
struct LaunchMemory {
  u32 launches = 0;
  std::vector<Memory> reports;
  Memory workspace;
  u64 workspace_bytes = 0;
};

// Any thread may call these.
class KernelLaunch {
 public:
  // Holds `keep_alive` until the last block has left.
  KernelLaunch(const Executor& executor, const TeamMemory& team_memory, Program program,
               LaunchMemory& launch_memory, std::shared_ptr<void> keep_alive);

  // `Status::ok` while the blocks work.
  Status current_status() const;
  bool wait(Duration timeout);
  void stop(Duration timeout);
  // As `stop`, but without throwing. False if a block is still at work.
  bool halt(Duration timeout);
  u64 leases() const;

  // These two are for `iterate`.
  HostReport& report() const { return *reinterpret_cast<HostReport*>(report_.get()); }
  std::optional<u64> set(const void* values, u32 bytes, Duration timeout);

 private:
  void rethrow() const;

  Memory report_;
  std::shared_ptr<RunState> run_state_ = std::make_shared<RunState>();
  std::mutex halt_mutex_;  // guards `execution_`
  std::unique_ptr<Execution> execution_;
  std::mutex set_mutex_;  // guards `version_`
  u32 version_ = 0;
};

}  // namespace headrace::detail
