#include "resident/kernel_launch.hpp"

#include <algorithm>
#include <cstring>
#include <headrace/iterate.hpp>

#include "base/deadline_wait.hpp"

namespace headrace::detail {
namespace {

constexpr u64 max_blocks = 1 << 16;

u64 value_of(const LoneWord& word) { return load_acquire<Scope::system>(&word.value); }

Charter lay_out(const Program& program, Carver& carver, Report* report) {
  const auto blocks = u32(program.blocks.count());
  auto* muster = carver.take<Muster>(1);
  // `Control` and `Orders` come first in theirs.
  return {{reinterpret_cast<Control*>(muster), 0, 0, false},
          reinterpret_cast<Orders*>(report),
          report,
          muster,
          carver.take<Berth>(blocks),
          carver.take(Board::bytes(blocks)),
          carver.take(blocks * program.own_bytes),
          blocks,
          0};
}

std::string text_of(Fault fault, const std::string& number) {
  switch (fault) {
    case Fault::wrong_end: return "block " + number + " used a channel against its direction";
    case Fault::shared_end:
      return "block " + number +
             " used the end of a channel or doorbell that another has; each is for one block";
    case Fault::wrong_listeners:
      return number + " blocks wait for a doorbell that was made for another number";
    case Fault::bad_post:
      return "a post lies past the " + number + " that a block has; raise the step's `posts`";
    case Fault::overrun:
      return "block " + number + " fetched a post that was overwritten; blocks must keep in step";
    case Fault::deserted:
      return "a block left the loop after " + number +
             " steps and others did not; all must decide alike";
    default: return "the kernel aborted with code " + number;
  }
}

// `condition` may hold already, or come to hold at the end.
template <class Condition>
bool await(const Shift& shift, Patience& patience, Condition condition) {
  while (!condition()) {
    if (shift.standing() != Status::ok || !patience.pause()) return condition();
  }
  return true;
}

}  // namespace

Shift::Shift(const Executor& executor, const Space& space, Program program, Quarters& quarters,
             std::shared_ptr<void> kept) {
  if (const u64 blocks = program.blocks.count(); blocks == 0 || blocks > max_blocks) {
    throw InputError(blocks == 0
                         ? "a kernel has no blocks; give it 1 or more"
                         : std::to_string(blocks) + " blocks are too many; give each more work");
  }
  Carver measure;
  lay_out(program, measure, nullptr);
  const auto unused = std::ranges::find(quarters.reports, 1, &Memory::use_count);
  report_ = unused != quarters.reports.end()
                ? *unused
                : quarters.reports.emplace_back(executor.allocate_shared(sizeof(Report)));
  if (quarters.workspace.use_count() != 1 || quarters.workspace_bytes < measure.size()) {
    quarters.workspace = space.allocate(measure.size());
    quarters.workspace_bytes = measure.size();
  }
  report() = {};
  Carver carver(quarters.workspace);
  Charter charter = lay_out(program, carver, &report());
  charter.launch = ++quarters.launches;
  const auto all = std::make_shared<std::pair<Memory, std::shared_ptr<void>>>(quarters.workspace,
                                                                              std::move(kept));
  execution_ = executor.launch(
      {std::move(program), charter, report_, {quarters.workspace.get(), measure.size()}, all},
      [fate = fate_](std::exception_ptr error) { fate->fail(std::move(error)); });
}

Status Shift::standing() const {
  // Acquires the fault, and all that the blocks have sent.
  const bool finished = value_of(report().orders.finished) != 0;
  if (fate_->failed || (finished && value_of(report().fault) != 0)) return Status::failed;
  return finished || fate_->halted ? Status::ended : Status::ok;
}

bool Shift::wait(Duration timeout) {
  for (Patience patience(timeout, 1000); standing() == Status::ok;) {
    if (!patience.pause()) return false;
  }
  stop(stop_grace);
  return true;
}

bool Shift::halt(Duration timeout) {
  const Clock::time_point due = deadline_after(timeout);
  std::unique_lock lock(halting_, std::defer_lock);
  for (Backoff backoff(0); !lock.try_lock(); backoff.pause()) {
    if (Clock::now() >= due) return false;
  }
  if (execution_ && execution_->halt(due - Clock::now())) execution_.reset();
  fate_->halted = true;
  return !execution_;
}

void Shift::stop(Duration timeout) {
  const bool has_left = halt(timeout);
  rethrow();
  if (has_left) return;
  throw Error(
      "a block is still at work after the stop's timeout, or other work fills the GPU; give a "
      "longer "
      "one, or have its loop ask `stopped()`");
}

void Shift::rethrow() const {
  fate_->rethrow();
  const u64 fault = value_of(report().fault);
  if (fault != 0) throw Error(text_of(Fault(fault >> 32), std::to_string(u32(fault))));
}

u64 Shift::leases() const { return value_of(report().orders.begun); }

// The values stay as they are until the leader has taken them.
std::optional<u64> Shift::set(const void* values, u32 bytes, Duration timeout) {
  Patience patience(timeout, 1000);
  std::unique_lock lock(setting_, std::defer_lock);
  const auto is_taken = [&] { return value_of(report().taken) == version_; };
  if (!await(*this, patience, [&] { return lock.try_lock(); }) || !await(*this, patience, is_taken))
    return {};
  std::memcpy(&report().live, values, bytes);
  store_release(&report().offered.value, ++version_);
  if (!await(*this, patience, is_taken)) return {};
  return value_of(report().taken_at);
}

u64 IterationBase::steps() const { return value_of(shift_->report().steps); }
bool IterationBase::wait(Duration timeout) const { return shift_->wait(timeout); }
bool IterationBase::has_converged() const { return value_of(shift_->report().converged) != 0; }
void IterationBase::cancel() const { store_release(&shift_->report().cancel.value, 1); }

std::optional<u64> IterationBase::set_bytes(const void* values, u32 bytes, Duration timeout) const {
  return shift_->set(values, bytes, timeout);
}

}  // namespace headrace::detail
