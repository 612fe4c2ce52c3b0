// An OpenCL device, with owning wrappers for its events, kernels, queues and buffers. Calls throw
// `Error`.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/opencl/library.hpp"
#include "base/memory.hpp"

namespace headrace::detail::opencl {

// A `Handle` that is released with its last owner.
using Object = std::shared_ptr<void>;

struct DeviceFacts {
  std::string name;
  bool is_gpu = false;
  bool is_cpu = false;
  bool has_float64 = false;
  bool claims_sharing = false;  // fine-grained shared buffers, with atomics
  u32 major_version = 1;
  u32 compute_units = 1;
  u64 largest_group = 1;
};

// A program does not compile. The message is the compiler's.
class BuildFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Event {
 public:
  Event() = default;
  explicit Event(Handle event);

  // Never waits. True if there is no command; throws if it has failed.
  bool has_finished() const;

 private:
  Object event_;
};

class Kernel {
 public:
  explicit Kernel(Object kernel) : kernel_(std::move(kernel)) {}

  Handle handle() const { return kernel_.get(); }

  // Sets arguments from number `first` on: buffers, shared virtual memory and numbers.
  template <class... Arguments>
  void set(u32 first, const Arguments&... arguments) const {
    (check(set_one(first++, arguments), "set a kernel's argument"), ...);
  }

 private:
  Code set_one(u32 number, const Object& buffer) const { return set_one(number, buffer.get()); }
  Code set_one(u32 number, const Memory& shared) const {
    return loader().clSetKernelArgSVMPointer(handle(), number, shared.get());
  }
  template <class T>
  Code set_one(u32 number, T value) const {
    return loader().clSetKernelArg(handle(), number, sizeof value,
                                   static_cast<const void*>(&value));
  }

  Object kernel_;
};

// Commands run in order, and none waits for anything but those before it. Its last owner waits for
// them all, so it must be destroyed before the memory that they use.
class Queue {
 public:
  explicit Queue(Object queue) : queue_(std::move(queue)) {}

  Handle handle() const { return queue_.get(); }

  // None of these waits. Those that give an event also flush the queue.
  void write(const Object& buffer, const u8* host, u64 first, u64 limit) const;
  Event read(const Object& buffer, u8* host, u64 first, u64 limit) const;
  void launch(const Kernel& kernel, u32 groups, u32 team, Handle* event = nullptr) const;
  Event launch_now(const Kernel& kernel, u32 groups, u32 team) const;

  void finish() const { loader().clFinish(handle()); }

 private:
  Object queue_;
};

// Lasts as long as the process, with its context and its programs.
class Device {
 public:
  // GPUs come first. Empty without a loader.
  static std::vector<DeviceFacts> list();
  // Throws `Absent`.
  static Device& get(u32 number);

  const DeviceFacts facts;

  // `text` has a kernel named headrace_kernel. Throws `BuildFailure`.
  Kernel kernel(const std::string& text, bool resident);
  Queue queue() const;
  // In the device's own memory.
  Object buffer(u64 bytes, const u8* contents = nullptr) const;
  // Pinned host memory, for copies to and from the device. It is not zeroed.
  Memory staging(u64 bytes) const;
  // Shared virtual memory, which both the host and running kernels can use if the device
  // `claims_sharing`. It is not zeroed.
  Memory allocate_svm(u64 bytes) const;

 private:
  explicit Device(Handle device);

  Object build(const std::string& text, bool resident) const;

  Handle device_;
  Handle context_;
  std::mutex mutex_;
  std::map<std::string, Object> programs_;  // by text
};

}  // namespace headrace::detail::opencl
