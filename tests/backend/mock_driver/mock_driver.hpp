// The state of a mock of NVIDIA's driver, which stands for cards and systems that the tests do not
// have. A grid on it starts, takes no record, and ends when it is told to. CPU stages work as
// usual.
#pragma once

#include <atomic>
#include <cstddef>

namespace headrace::test {

struct MockCard {
  static constexpr int out_of_memory = 2;
  static constexpr int held_exclusively = 46;

  // The GPU's properties.
  int context_error = 0;
  std::atomic<std::size_t> free_bytes = std::size_t{1} << 34;
  bool pins_at_another_address = false;
  bool takes_peer_writes = true;
  bool orders_peer_writes = true;
  bool flushes_peer_writes = true;
  bool is_under_mps = false;

  // Conditions that a test imposes.
  std::atomic<bool> is_occupied = false;  // no launch ends, and no other kernel starts
  std::atomic<bool> has_faulted = false;
  std::atomic<const void*> busy_stream = nullptr;

  // What the library has done.
  std::atomic<bool> was_trapped = false;
  std::atomic<int> failed_allocations = 0;    // which block for seconds on a real card
  std::atomic<std::size_t> device_bytes = 0;  // that were ever allocated
  std::atomic<std::size_t> pinned_bytes = 0;
  std::atomic<std::size_t> longest_lease_ns = 0;  // of the last grid, while memory was pinned
  std::atomic<int> dead_handles_used = 0;
  std::atomic<int> flushes = 0;
};

MockCard& mock_card();
// As `cudaDeviceReset` does.
void reset_mock_card();

}  // namespace headrace::test
