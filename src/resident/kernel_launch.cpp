// Starts, watches and stops a user's kernel, and implements the host's side of `iterate`.
#include "resident/kernel_launch.hpp"

#include <algorithm>
#include <cstring>
#include <headrace/iterate.hpp>

#include "base/deadline_wait.hpp"

namespace headrace::detail {
namespace {

constexpr u64 max_blocks = 1 << 16;

u64 value_of(const PaddedWord& word) { return load_acquire<Scope::system>(&word.value); }

LaunchState lay_out(const Program& program, BumpAllocator& allocator, HostReport* report) {
  const auto blocks = u32(program.blocks.count());
  auto* grid_state = allocator.take<GridState>(1);
  // `GridSignals` is the first member of `GridState`, and `HostCommands` that of `HostReport`.
  return {{reinterpret_cast<GridSignals*>(grid_state), 0, 0, false},
          reinterpret_cast<HostCommands*>(report),
          report,
          grid_state,
          allocator.take<BlockState>(blocks),
          allocator.take(ReductionBuffer::bytes(blocks)),
          allocator.take(blocks * program.own_bytes),
          blocks,
          0};
}

std::string fault_message(Fault fault, const std::string& number) {
  switch (fault) {
    case Fault::wrong_end: return "block " + number + " used a channel against its direction";
    case Fault::shared_end:
      return "block " + number +
             " used the end of a channel or doorbell that another has; each is for one block";
    case Fault::wrong_block_count:
      return number + " blocks wait for a doorbell that was made for another number";
    case Fault::bad_post:
      return "a post lies past the " + number + " that a block has; raise the step's `posts`";
    case Fault::overrun:
      return "block " + number + " fetched a post that was overwritten; blocks must keep in step";
    case Fault::left_loop_early:
      return "a block left the loop after " + number +
             " steps and others did not; all must decide alike";
    default: return "the kernel aborted with code " + number;
  }
}

// Waits for `condition`, and checks it once more when the kernel ends or the time is up.
template <class Condition>
bool await(const KernelLaunch& launch, DeadlineWait& deadline_wait, Condition condition) {
  while (!condition()) {
    if (launch.current_status() != Status::ok || !deadline_wait.pause()) return condition();
  }
  return true;
}

}  // namespace

KernelLaunch::KernelLaunch(const Executor& executor, const TeamMemory& team_memory, Program program,
                           LaunchMemory& launch_memory, std::shared_ptr<void> keep_alive) {
  if (const u64 blocks = program.blocks.count(); blocks == 0 || blocks > max_blocks) {
    throw InputError(blocks == 0
                         ? "a kernel has no blocks; give it 1 or more"
                         : std::to_string(blocks) + " blocks are too many; give each more work");
  }
  BumpAllocator measure;
  lay_out(program, measure, nullptr);
  const auto unused = std::ranges::find(launch_memory.reports, 1, &Memory::use_count);
  report_ = unused != launch_memory.reports.end()
                ? *unused
                : launch_memory.reports.emplace_back(executor.allocate_host(sizeof(HostReport)));
  if (launch_memory.workspace.use_count() != 1 || launch_memory.workspace_bytes < measure.size()) {
    launch_memory.workspace = team_memory.allocate(measure.size());
    launch_memory.workspace_bytes = measure.size();
  }
  report() = {};
  BumpAllocator allocator(launch_memory.workspace);
  LaunchState launch_state = lay_out(program, allocator, &report());
  launch_state.launch = ++launch_memory.launches;
  const auto all = std::make_shared<std::pair<Memory, std::shared_ptr<void>>>(
      launch_memory.workspace, std::move(keep_alive));
  execution_ = executor.launch(
      {std::move(program),
       launch_state,
       report_,
       {launch_memory.workspace.get(), measure.size()},
       all},
      [run_state = run_state_](std::exception_ptr error) { run_state->fail(std::move(error)); });
}

Status KernelLaunch::current_status() const {
  // Acquires the fault, and all that the blocks have sent.
  const bool finished = value_of(report().commands.finished) != 0;
  if (run_state_->failed || (finished && value_of(report().fault) != 0)) return Status::failed;
  return finished || run_state_->halted ? Status::ended : Status::ok;
}

bool KernelLaunch::wait(Duration timeout) {
  for (DeadlineWait deadline_wait(timeout, 1000); current_status() == Status::ok;) {
    if (!deadline_wait.pause()) return false;
  }
  stop(stop_grace);
  return true;
}

bool KernelLaunch::halt(Duration timeout) {
  const Clock::time_point due = deadline_after(timeout);
  std::unique_lock lock(halt_mutex_, std::defer_lock);
  for (Backoff backoff(0); !lock.try_lock(); backoff.pause()) {
    if (Clock::now() >= due) return false;
  }
  if (execution_ && execution_->halt(due - Clock::now())) execution_.reset();
  run_state_->halted = true;
  return !execution_;
}

void KernelLaunch::stop(Duration timeout) {
  const bool has_left = halt(timeout);
  rethrow();
  if (has_left) return;
  throw Error(
      "a block is still at work after the stop's timeout, or other work fills the GPU; give a "
      "longer one, or have its loop ask `stopped()`");
}

void KernelLaunch::rethrow() const {
  run_state_->rethrow();
  const u64 fault = value_of(report().fault);
  if (fault != 0) throw Error(fault_message(Fault(fault >> 32), std::to_string(u32(fault))));
}

u64 KernelLaunch::leases() const { return value_of(report().commands.begun); }

// The host leaves the values alone until the loop's leader has applied them.
std::optional<u64> KernelLaunch::set(const void* values, u32 bytes, Duration timeout) {
  DeadlineWait deadline_wait(timeout, 1000);
  std::unique_lock lock(set_mutex_, std::defer_lock);
  const auto is_applied = [&] { return value_of(report().applied_version) == version_; };
  if (!await(*this, deadline_wait, [&] { return lock.try_lock(); }) ||
      !await(*this, deadline_wait, is_applied))
    return {};
  std::memcpy(&report().live, values, bytes);
  store_release(&report().live_version.value, ++version_);
  if (!await(*this, deadline_wait, is_applied)) return {};
  return value_of(report().applied_at_step);
}

u64 IterationBase::steps() const { return value_of(launch_->report().steps); }
bool IterationBase::wait(Duration timeout) const { return launch_->wait(timeout); }
bool IterationBase::has_converged() const { return value_of(launch_->report().converged) != 0; }
void IterationBase::cancel() const { store_release(&launch_->report().cancel.value, 1); }

std::optional<u64> IterationBase::set_bytes(const void* values, u32 bytes, Duration timeout) const {
  return launch_->set(values, bytes, timeout);
}

}  // namespace headrace::detail
