// The interface of a back end: it offers capacity and memory, and executes the roles placed on it.
#pragma once

#include <exception>
#include <functional>
#include <headrace/detail/engine/user_kernel/program.hpp>
#include <headrace/options.hpp>
#include <memory>
#include <string>

#include "backend/gpu_facts.hpp"
#include "backend/memory_registration.hpp"
#include "backend/plan_layout.hpp"
#include "base/cores.hpp"

namespace headrace::detail {

// The longest lease while something waits for the kernel to exit.
inline constexpr Duration short_lease = std::chrono::milliseconds(20);

// Called from any thread when the teams can no longer make progress.
using FailureHandler = std::function<void(std::exception_ptr)>;

// The same for a plan's teams. The failure concerns that branch, and with 0 the whole run.
using BranchFailureHandler = std::function<void(const std::exception_ptr&, u32 branch)>;

// A user's kernel, with the memory that its blocks share.
struct UserKernelSetup {
  Program program;
  LaunchState launch_state;
  Memory commands;
  std::span<u8> workspace;     // to be zeroed first
  std::shared_ptr<void> kept;  // until the last block has left
};

// The teams of one grid, or the blocks of a user's kernel, while they run.
class Execution {
 public:
  virtual ~Execution() = default;

  // Tells every team to leave, and waits for that. False if one is still at work after `timeout`;
  // what it uses is then freed whenever it does leave.
  virtual bool halt(Duration timeout) = 0;

  // The number of the newest lease that has begun.
  virtual u64 leases() const = 0;

  // The rest is only for a plan's teams. `begin` starts those of the role, or on a GPU all of the
  // grid's, and returns once they run.
  virtual void begin(u32 /*role*/) {}
  virtual bool has_begun(u32 /*role*/) const { return true; }
  // Whether enough processors are free for `begin`.
  virtual bool has_room() const { return true; }
  // Does now whatever would make `begin` wait for other grids.
  virtual void warm_up() {}
  // For a role that has ended: whether the host can read its state. Ask until it can.
  virtual bool has_saved_state(u32 /*role*/) { return true; }

  // While `shorten` is set, no lease lasts longer than
  // `short_lease`. For one thread.
  virtual void shorten_leases(bool /*shorten*/) {}
  // Ends teams that will not leave, where that can be done. For any thread.
  virtual void force_stop() {}
  // For a halted grid that holds no record, and whose last launches wait behind other work. Those
  // launches do nothing, so another run may have the grid's multiprocessors.
  virtual void release_processors() {}
  // What the user must know after a `force_stop`.
  virtual std::string force_stop_advice() const {
    return "It cannot be ended, so only a restart of the process frees what it holds";
  }
};

// Runs the calls of a role's stage on a device, in place of the thread. It belongs to one replica's
// thread, which also destroys it.
class Offload {
 public:
  virtual ~Offload() = default;

  // Throws `Stopped` if the run stops first.
  virtual void run(Call& call, const u8* stage_data, const Lease& lease) = 0;
  // A lease is over, and the next begins.
  virtual void renew() {}
};

// A kernel of this process has faulted, and the device is lost to it.
class DeviceFault : public Error {
 public:
  static constexpr const char* advice = "The process must be restarted to use the GPU again";

  explicit DeviceFault(const std::string& why)
      : Error("a kernel has faulted: " + why + ". " + advice), reason(why) {}

  std::runtime_error reason;
};

// One processor of a back end: a GPU, or the CPU.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual Backend kind() const = 0;
  virtual std::string describe(const Plan& plan) const = 0;
  virtual Capacity capacity() const = 0;
  // Opens another device of the same back end, as the plan's GPU of that number.
  virtual std::unique_ptr<Executor> open_another(u32 /*device*/, u32 /*gpu*/) const { return {}; }
  // Multiprocessors, or usable cores.
  virtual u32 processors() const { return capacity().most_units; }
  virtual GpuFacts gpu_facts() const { return {}; }

  // Why its teams cannot have this much memory of their own now, or nothing if they can.
  virtual std::string memory_shortage(u64 /*bytes*/) const { return ""; }

  // Zeroed host memory that teams can use too, which is pinned for a GPU.
  virtual Memory allocate_host(u64 bytes) const { return allocate_pages(bytes); }
  // Null unless its teams have memory of their own.
  virtual std::shared_ptr<const TeamMemory> team_memory() const { return {}; }
  virtual std::shared_ptr<const MemoryRegistration> registration(BufferPlace /*place*/) const {
    return std::make_shared<MemoryRegistration>();
  }

  // Lets its teams write into the other's `team_memory`, if the two allow that.
  virtual bool enable_peer_access(const Executor& /*peer*/) const { return false; }

  // What compiling a grid of the plan tells of it, for people. Throws if a stage does not compile.
  virtual std::string inspect(const Plan& /*plan*/, u32 /*grid*/) const { return ""; }
  // The shared memory that the grid's kernel declares, which takes compiling it too.
  virtual u32 static_shared_bytes(const Plan& /*plan*/, u32 /*grid*/) const { return 0; }

  // Gets a grid ready to `begin`. The default throws, for an executor that can only be planned for.
  virtual std::unique_ptr<Execution> prepare(std::shared_ptr<PlanLayout> layout, u32 grid,
                                             BranchFailureHandler fail, CorePool& cores) const;
  // For a launched node whose records lie on this GPU. It warms the node's function up.
  virtual std::unique_ptr<Offload> open_launcher(const PlanLayout& /*layout*/, u32 /*role*/) const {
    return nullptr;
  }
  // Returns once a user's own kernel is running. For one thread at a time.
  virtual std::unique_ptr<Execution> launch(UserKernelSetup setup, FailureHandler fail) const;
};

// The back end that was asked for by name is not there.
class BackendAbsent : public Error {
 public:
  BackendAbsent(const std::string& name, const std::string& why)
      : Error("cannot use " + name + ": " + why + "; set `backend` to cpu"), reason(why) {}

  std::runtime_error reason;
};

}  // namespace headrace::detail
