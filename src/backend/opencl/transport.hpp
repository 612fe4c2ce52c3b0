// Takes batches to a device and brings their results back, through slots that are used in turn.
#pragma once

#include <memory>

#include "backend/opencl/device.hpp"

namespace headrace::detail::opencl {

#include <headrace/detail/opencl/batch.cl>

inline constexpr u32 max_slots = 3;

// The program, the launch size and the slot sizes that a transport is made for.
struct TransportConfig {
  Device* device;
  std::string text;  // of the program
  Object state;
  bool in_order;  // a call must see what the one before it left in the state
  u32 slots;
  u32 groups;
  u32 team;
  u64 head_at;  // where the `BatchHead` lies in a slot's input, after the stage and its arrays
  u64 input_bytes;
  u64 output_bytes;
  u64 element_bytes;  // of the output
  u64 scratch_bytes;  // of each work-group
};

// A batch that lies ready in a slot's input.
struct FilledBatch {
  u64 first;  // what lies before this byte has not changed
  u64 limit;
  u32 jobs;
  u64 most_output;
};

// For one thread. Once it is made, its kernel has run, and no call but the destructor waits.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual u8* input(u32 slot) const = 0;
  virtual void send(u32 slot, const FilledBatch& batch) = 0;
  // Null until all of the batch's output is there.
  virtual const u8* output(u32 slot) = 0;
  // Begins a new lease.
  virtual void renew() {}
};

// A write, a launch and a read for each batch.
std::unique_ptr<Transport> open_launch_transport(const TransportConfig& config);
// A resident kernel that polls for its batches in shared virtual memory. Only for a device that
// `supports_resident_kernel`.
std::unique_ptr<Transport> open_resident_transport(const TransportConfig& config);

// Whether a running kernel has been seen to exchange data with the host. Each device is tested
// once.
bool supports_resident_kernel(Device& device);

}  // namespace headrace::detail::opencl
