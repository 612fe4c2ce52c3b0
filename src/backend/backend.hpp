// What a back end does: offer capacity and memory, and execute the roles that are placed on it.
#pragma once

#include <exception>
#include <functional>
#include <headrace/detail/engine/own_kernel/program.hpp>
#include <headrace/options.hpp>
#include <memory>
#include <string>

#include "backend/gpu_facts.hpp"
#include "backend/memory_registration.hpp"
#include "backend/plan_layout.hpp"
#include "base/cores.hpp"

namespace headrace::detail {

// The longest lease while something waits for its end.
inline constexpr Duration short_lease = std::chrono::milliseconds(20);

// Called from any thread when the teams can no longer make progress.
using FailureHandler = std::function<void(std::exception_ptr)>;

// A user's kernel, with the memory that its blocks share.
struct OwnKernelSetup {
  Program program;
  LaunchState launch_state;
  Memory commands;
  std::span<u8> workspace;     // to be zeroed first
  std::shared_ptr<void> kept;  // until the last block has left
};

class Execution {
 public:
  virtual ~Execution() = default;

  // Tells every team to leave, and waits for that. False if one is still at work after `patience`;
  // what it uses is then freed whenever it does leave.
  virtual bool halt(Duration patience) = 0;

  virtual u64 leases() const = 0;

  // The rest is for a plan's teams. While hurried, a long lease is cut short. For one thread.
  virtual void hurry(bool /*is_hurried*/) {}
  // Ends teams that will not leave, where that can be done. For any thread.
  virtual void evict() {}
  // For a halted grid that holds no record, and whose last launches wait behind other work. They
  // do nothing, so another run may have its place.
  virtual void abandon() {}
  // What the user must know after that.
  virtual std::string aftermath() const {
    return "It cannot be ended, so only a restart of the process frees what it holds";
  }
};

// A kernel of this process has faulted, and the device is lost to it.
class DeviceFault : public Error {
 public:
  static constexpr const char* advice = "The process must be restarted to use the GPU again";

  explicit DeviceFault(const std::string& why)
      : Error("a kernel has faulted: " + why + ". " + advice), reason(why) {}

  std::runtime_error reason;
};

class Executor {
 public:
  virtual ~Executor() = default;

  virtual Backend kind() const = 0;
  virtual std::string describe(const Plan& plan) const = 0;
  virtual Capacity capacity() const = 0;
  // Of the same kind, for another of a plan's grids.
  virtual std::unique_ptr<Executor> sibling(u32 /*device*/, u32 /*grid*/) const { return {}; }
  // Multiprocessors, or usable cores.
  virtual u32 processors() const { return capacity().most_units; }
  virtual GpuFacts survey() const { return {}; }

  // Why its teams cannot have this much memory of their own now, or nothing if they can.
  virtual std::string shortage(u64 /*bytes*/) const { return ""; }

  // See `Allocator`.
  virtual Memory allocate_shared(u64 bytes) const { return allocate_pages(bytes); }
  // Null unless its teams have memory of their own.
  virtual std::shared_ptr<const TeamMemory> space() const { return {}; }
  virtual std::shared_ptr<const MemoryRegistration> registration(BufferPlace /*place*/) const {
    return std::make_shared<MemoryRegistration>();
  }

  // Lets its teams write into the other's `space`, if the two allow that.
  virtual bool join(const Executor& /*peer*/) const { return false; }

  // What compiling the plan tells of it, for people. Throws if a stage does not compile.
  virtual std::string inspect(const Plan& /*plan*/) const { return ""; }
  // The shared memory that the plan's kernel declares, which takes compiling it too.
  virtual u32 static_shared_bytes(const Plan& /*plan*/) const { return 0; }

  // Returns once every team is running. Unless overridden, it can only be planned for, and throws.
  virtual std::unique_ptr<Execution> start(std::shared_ptr<PlanLayout> layout, FailureHandler fail,
                                           Cores& cores) const;
  // The same for a user's own kernel. For one thread at a time.
  virtual std::unique_ptr<Execution> launch(OwnKernelSetup setup, FailureHandler fail) const;
};

// The CPU is always among them, for the stages that are placed on it. OpenCL takes its place.
struct Executors {
  std::unique_ptr<Executor> cpu;
  std::vector<std::unique_ptr<Executor>> gpus = {};  // by grid, from 1

  const Executor& main() const { return gpus.empty() ? *cpu : *gpus[0]; }
  const Executor& of(u32 grid) const { return grid == 0 ? *cpu : *gpus.at(grid - 1); }
  std::vector<std::shared_ptr<const TeamMemory>> spaces() const;
  // Opens the further GPUs that the network's stages name. Under `auto`, the CPU takes the place of
  // GPUs that have no room for the plan. For one plan.
  Plan plan(CheckedGraph checked, const RunOptions& options);
  // For people. The second has a line for each kernel, and throws if a stage does not compile.
  std::string describe(const Plan& plan) const;
  std::vector<std::string> inspect(const Plan& plan) const;
};

// The back end that was asked for by name is not there.
class BackendAbsent : public Error {
 public:
  BackendAbsent(const std::string& name, const std::string& why)
      : Error("cannot use " + name + ": " + why + "; set `backend` to cpu"), reason(why) {}

  std::runtime_error reason;
};

// Throws `BackendAbsent`. Only a plan `compiles`.
Executors open_executors(const RunOptions& options, bool compiles = true);
// For a plan that will not start: takes a usual GPU for one that is not there.
Executors assume_executors(const RunOptions& options);

// What a GPU has to offer, where other runs hold all but `free` of its multiprocessors.
// By default, an idle H100.
struct GpuSize {
  u32 multiprocessors = 132;
  u32 free = 132;
  u32 shared_bytes = 227 * 1024;  // that a block may have
};

Capacity gpu_capacity(const RunOptions& options, const GpuSize& gpu = {});

}  // namespace headrace::detail
