// The transport that posts batches to a resident kernel: the host's side of
// include/headrace/detail/opencl/mailbox.cl. A kernel leaves at the end of each lease, with its
// successor queued behind it, so that it never holds the device for long.
#include <atomic>
#include <headrace/detail/platform/backoff.hpp>
#include <headrace/error.hpp>
#include <headrace/status.hpp>

#include "backend/opencl/program_text.hpp"
#include "backend/opencl/transport.hpp"

namespace headrace::detail::opencl {
namespace {

using MailWord = std::atomic<u32>;
#include <headrace/detail/opencl/mailbox.cl>
static_assert(mailbox_slots == max_slots);

// How often a kernel polls in vain before it exits. That takes from some tenths of a second to a
// few seconds.
u32 max_idle_polls(const Device& device) { return device.facts.is_cpu ? 1U << 28 : 1U << 21; }

Mailbox& fresh_mailbox(const Memory& memory) { return *new (memory.get()) Mailbox{}; }

class ResidentTransport final : public Transport {
 public:
  explicit ResidentTransport(const TransportConfig& config)
      : config_(config),
        mailbox_memory_(config.device->allocate_svm(sizeof(Mailbox))),
        mailbox_(fresh_mailbox(mailbox_memory_)),
        slots_(config.device->allocate_svm(config.slots * slot_bytes())),
        scratch_(config.device->buffer(config.groups * config.scratch_bytes + batch_unit)),
        kernel_(config.device->kernel(config.text, true)),
        queue_(config.device->queue()) {
    kernel_.set(0, mailbox_memory_, slots_, slot_bytes(), config.head_at, config.input_bytes,
                scratch_, config.state, max_idle_polls(*config.device));
    // Drivers leave code generation until the first launch. Lease 0 is over from the start.
    launch();
    queue_.finish();
    renew();
  }

  ResidentTransport(const ResidentTransport&) = delete;
  ResidentTransport& operator=(const ResidentTransport&) = delete;

  ~ResidentTransport() override { mailbox_.expired = lease_; }

  u8* input(u32 slot) const override { return slots_.get() + slot * slot_bytes(); }

  void send(u32 slot, const FilledBatch& batch) override {
    const u32 first = mailbox_.posted.load(std::memory_order_relaxed);
    mailbox_.done[slot].store(0, std::memory_order_relaxed);
    mailbox_.first[slot].store(first, std::memory_order_release);
    mailbox_.jobs[slot].store(batch.jobs, std::memory_order_release);
    mailbox_.posted.store(first + batch.jobs, std::memory_order_release);
  }

  const u8* output(u32 slot) override {
    constexpr u32 polls_between_checks = 64;
    if (mailbox_.done[slot].load(std::memory_order_acquire) ==
        mailbox_.jobs[slot].load(std::memory_order_relaxed)) {
      return input(slot) + config_.input_bytes;
    }
    // The kernel may have exited after `max_idle_polls`, or failed.
    if (++polls_ % polls_between_checks == 0 && newest_.has_finished()) renew();
    return nullptr;
  }

  // At most two launches are ever in the queue.
  void renew() override {
    if (!before_.has_finished()) return;
    before_ = newest_;
    ++lease_;
    launch();
    mailbox_.expired = lease_ - 1;
  }

 private:
  u64 slot_bytes() const { return config_.input_bytes + config_.output_bytes; }

  void launch() {
    kernel_.set(8, lease_);
    newest_ = queue_.launch_now(kernel_, config_.groups, config_.team);
  }

  TransportConfig config_;
  Memory mailbox_memory_;
  Mailbox& mailbox_;
  Memory slots_;
  Object scratch_;
  Kernel kernel_;
  Queue queue_;
  Event before_;
  Event newest_;
  u32 lease_ = 0;
  u32 polls_ = 0;
};

// Tests whether a running kernel and the host see each other's writes. If not, the kernel gives up
// by itself, and the host after it or at a deadline.
bool passes_trial(Device& device) try {
  constexpr u32 rounds = 8;
  const Memory mailbox_memory = device.allocate_svm(sizeof(Mailbox));
  const Memory words = device.allocate_svm(2 * sizeof(u32));
  Mailbox& mailbox = fresh_mailbox(mailbox_memory);
  auto* data = reinterpret_cast<u32*>(words.get());
  const Kernel kernel = device.kernel(trial_text(), true);
  kernel.set(0, mailbox_memory, words, max_idle_polls(device));
  const Queue queue = device.queue();
  const Event launch = queue.launch_now(kernel, 1, 1);

  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(20);
  bool passes = true;
  for (u32 round = 1; round <= rounds && passes; ++round) {
    data[0] = round;
    mailbox.posted = round;
    for (Backoff backoff(0); mailbox.done[0] != round && passes; backoff.pause()) {
      passes = !launch.has_finished() && Clock::now() < deadline;
    }
    passes = passes && data[1] == ~round;
  }
  mailbox.expired = 1;
  return passes;
} catch (const BuildFailure&) {
  return false;
} catch (const Error&) {
  return false;
}

}  // namespace

std::unique_ptr<Transport> open_resident_transport(const TransportConfig& config) {
  return std::make_unique<ResidentTransport>(config);
}

bool supports_resident_kernel(Device& device) {
  static std::mutex mutex;
  static std::map<const Device*, bool> results;
  const std::scoped_lock lock(mutex);
  if (!results.contains(&device)) {
    results[&device] = device.facts.claims_sharing && passes_trial(device);
  }
  return results[&device];
}

}  // namespace headrace::detail::opencl
