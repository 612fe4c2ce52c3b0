// Runs a user's own kernel on threads, one lease after another.
#include "backend/cpu/user_kernel.hpp"

#include <algorithm>
#include <headrace/detail/team/multi_block_team.hpp>
#include <headrace/error.hpp>

#include "backend/cpu/executor.hpp"
#include "base/background_thread.hpp"

namespace headrace::detail {
namespace {

// The words of `HostCommands` carry no other data.
u64 read(const PaddedWord& word) { return load_relaxed<Scope::system>(&word.value); }
void send_command(HostCommands& commands, u64 lease_ns) {
  store_relaxed<Scope::system>(&commands.lease_ns.value, lease_ns);
}

// As on a GPU, each lease starts every block anew, once all have left the last.
void run_leases(const UserKernelSetup& setup, const FailureHandler& fail) {
  LaunchState launch_state = setup.launch_state;
  HostCommands& commands = *launch_state.commands;
  launch_state.lease.spins = spins_among(launch_state.blocks + 1);
  const auto guarded = [&](auto work) {
    try {
      work();
    } catch (const Stopped&) {
      return;
    } catch (...) {
      fail(std::current_exception());
      send_command(commands, HostCommands::stop);
    }
  };
  while (read(commands.lease_ns) != HostCommands::stop && read(commands.finished) == 0) {
    ++launch_state.lease.number;
    std::vector<std::jthread> blocks;
    guarded([&] {
      for (u32 block = 0; block < launch_state.blocks; ++block) {
        blocks.emplace_back(
            [&, block] { guarded([&] { setup.program.run_block(launch_state, block); }); });
      }
    });
  }
}

class OwnThreads final : public Execution {
 public:
  OwnThreads(UserKernelSetup setup, const FailureHandler& fail)
      : memory_(setup.commands),
        commands_(*setup.launch_state.commands),
        lease_thread_("headrace-block", [own = std::move(setup), fail] { run_leases(own, fail); }) {
    for (Backoff backoff(0); leases() == 0 && !lease_thread_.join_until({});) backoff.pause();
  }

  bool halt(Duration timeout) override {
    send_command(commands_, HostCommands::stop);
    return lease_thread_.join_until(deadline_after(timeout));
  }

  u64 leases() const override { return read(commands_.begun); }

 private:
  Memory memory_;
  HostCommands& commands_;
  BackgroundThread lease_thread_;
};

}  // namespace

std::unique_ptr<Execution> start_own_threads(UserKernelSetup setup, Duration lease_length,
                                             const FailureHandler& fail) {
  if (!setup.program.run_block) {
    throw InputError("this kernel is only for a GPU, and the back end is the CPU");
  }
  if (setup.launch_state.blocks > max_threads) {
    throw InputError(std::to_string(setup.launch_state.blocks) +
                     " blocks are too many: the CPU takes " + std::to_string(max_threads) +
                     "; give each more work");
  }
  std::ranges::fill(setup.workspace, 0);
  send_command(*setup.launch_state.commands,
               lease_length == forever ? never : u64(lease_length.count()));
  return std::make_unique<OwnThreads>(std::move(setup), fail);
}

}  // namespace headrace::detail
