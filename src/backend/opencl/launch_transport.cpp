// The transport that enqueues a write, a launch and a read for each batch. Each slot has a queue of
// its own, so that one's copies overlap another's kernel, unless calls must come in order. A batch
// is enqueued only once it is whole, so no command ever waits for the host, and a stop has only to
// wait for the batches in flight.
#include <algorithm>
#include <cstring>
#include <vector>

#include "backend/opencl/transport.hpp"

namespace headrace::detail::opencl {
namespace {

class LaunchTransport final : public Transport {
 public:
  explicit LaunchTransport(const TransportConfig& config) : config_(config) {
    Device& device = *config.device;
    for (u32 number = 0; number < config.slots; ++number) {
      const bool shares = config.in_order && number != 0;
      const Slot& slot = slots_.emplace_back(
          Slot{.staged = device.staging(config.input_bytes + config.output_bytes),
               .input = device.buffer(config.input_bytes),
               .output = device.buffer(config.output_bytes),
               .scratch = device.buffer(config.groups * config.scratch_bytes + batch_unit),
               .kernel = device.kernel(config.text, false),
               .queue = shares ? slots_[0].queue : device.queue()});
      slot.kernel.set(0, slot.input, config.head_at, slot.output, slot.scratch, config.state);
      warm_up(number);
    }
  }

  LaunchTransport(const LaunchTransport&) = delete;
  LaunchTransport& operator=(const LaunchTransport&) = delete;

  // NOLINTNEXTLINE(bugprone-exception-escape): only the loader's first use can throw.
  ~LaunchTransport() override {
    for (const Slot& slot : slots_) slot.queue.finish();
  }

  u8* input(u32 slot) const override { return slots_[slot].staged.get(); }

  // Only the output itself tells how long it is. So the first read guesses from the last batch.
  void send(u32 number, const FilledBatch& batch) override {
    constexpr u64 least_read = 4096;
    Slot& slot = slots_[number];
    slot.queue.write(slot.input, input(number), batch.first, batch.limit);
    slot.queue.launch(slot.kernel, std::clamp(batch.jobs, 1U, config_.groups), config_.team);
    slot.jobs = batch.jobs;
    slot.fetched = 0;
    fetch(slot, std::min(batch.most_output, least_read + 2 * bytes_per_job_ * batch.jobs));
  }

  const u8* output(u32 number) override {
    Slot& slot = slots_[number];
    if (!slot.reading.has_finished()) return nullptr;
    const auto* outcomes = reinterpret_cast<const BatchOutcome*>(output_of(slot));
    u64 used = slot.jobs * sizeof(BatchOutcome);
    for (const BatchOutcome& outcome : std::span(outcomes, slot.jobs)) {
      used = std::max(used, u64{outcome.unit} * batch_unit + outcome.count * config_.element_bytes);
    }
    bytes_per_job_ = divide_up<u64>(used, slot.jobs);
    if (used <= slot.fetched) return output_of(slot);
    fetch(slot, used);
    return nullptr;
  }

 private:
  struct Slot {
    Memory staged;  // the input, then the output
    Object input;
    Object output;
    Object scratch;
    Kernel kernel;
    Queue queue;
    Event reading = {};
    u32 jobs = 0;
    u64 fetched = 0;  // once `reading` has finished
  };

  u8* output_of(const Slot& slot) const { return slot.staged.get() + config_.input_bytes; }

  void fetch(Slot& slot, u64 limit) const {
    slot.reading = slot.queue.read(slot.output, output_of(slot), slot.fetched, limit);
    slot.fetched = limit;
  }

  // Drivers leave code generation and allocation until the first launch.
  void warm_up(u32 number) {
    std::memset(input(number) + config_.head_at, 0, sizeof(BatchHead));
    send(number, {config_.head_at, config_.head_at + sizeof(BatchHead), 0, batch_unit});
    slots_[number].queue.finish();
    slots_[number].reading.has_finished();
  }

  TransportConfig config_;
  std::vector<Slot> slots_;
  u64 bytes_per_job_ = sizeof(BatchOutcome);
};

}  // namespace

std::unique_ptr<Transport> open_launch_transport(const TransportConfig& config) {
  return std::make_unique<LaunchTransport>(config);
}

}  // namespace headrace::detail::opencl
