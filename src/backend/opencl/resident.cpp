// The host's side of include/headrace/detail/opencl/mailbox.cl. A kernel leaves at the end of each
// lease, with its successor queued behind it, so that it never holds the device for long.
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

// How many looks a kernel takes for nothing before it leaves: some tenths of a second to a few.
u32 patience_of(const Device& device) { return device.facts.is_cpu ? 1U << 28 : 1U << 21; }

Mailbox& fresh_mailbox(const Memory& memory) { return *new (memory.get()) Mailbox{}; }

class Residence final : public Transport {
 public:
  explicit Residence(const Outfit& outfit)
      : outfit_(outfit),
        box_(outfit.device->shared(sizeof(Mailbox))),
        mailbox_(fresh_mailbox(box_)),
        slots_(outfit.device->shared(outfit.slots * slot_bytes())),
        scratch_(outfit.device->buffer(outfit.groups * outfit.scratch_bytes + batch_unit)),
        kernel_(outfit.device->kernel(outfit.text, true)),
        queue_(outfit.device->queue()) {
    kernel_.set(0, box_, slots_, slot_bytes(), outfit.head_at, outfit.input_bytes, scratch_,
                outfit.state, patience_of(*outfit.device));
    // Drivers leave code generation until the first launch. Lease 0 is over from the start.
    launch();
    queue_.finish();
    renew();
  }

  Residence(const Residence&) = delete;
  Residence& operator=(const Residence&) = delete;

  ~Residence() override { mailbox_.expired = lease_; }

  u8* input(u32 slot) const override { return slots_.get() + slot * slot_bytes(); }

  void send(u32 slot, const Cargo& cargo) override {
    const u32 first = mailbox_.posted.load(std::memory_order_relaxed);
    mailbox_.done[slot].store(0, std::memory_order_relaxed);
    mailbox_.first[slot].store(first, std::memory_order_release);
    mailbox_.jobs[slot].store(cargo.jobs, std::memory_order_release);
    mailbox_.posted.store(first + cargo.jobs, std::memory_order_release);
  }

  const u8* output(u32 slot) override {
    constexpr u32 looks_between_checks = 64;
    if (mailbox_.done[slot].load(std::memory_order_acquire) ==
        mailbox_.jobs[slot].load(std::memory_order_relaxed)) {
      return input(slot) + outfit_.input_bytes;
    }
    // The kernel may have run out of patience, or failed.
    if (++looks_ % looks_between_checks == 0 && newest_.has_finished()) renew();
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
  u64 slot_bytes() const { return outfit_.input_bytes + outfit_.output_bytes; }

  void launch() {
    kernel_.set(8, lease_);
    newest_ = queue_.launch_now(kernel_, outfit_.groups, outfit_.team);
  }

  Outfit outfit_;
  Memory box_;
  Mailbox& mailbox_;
  Memory slots_;
  Object scratch_;
  Kernel kernel_;
  Queue queue_;
  Event before_;
  Event newest_;
  u32 lease_ = 0;
  u32 looks_ = 0;
};

// The kernel gives up by itself, and the host after it or at a deadline.
bool passes_trial(Device& device) try {
  constexpr u32 rounds = 8;
  const Memory box = device.shared(sizeof(Mailbox));
  const Memory words = device.shared(2 * sizeof(u32));
  Mailbox& mailbox = fresh_mailbox(box);
  auto* data = reinterpret_cast<u32*>(words.get());
  const Kernel kernel = device.kernel(trial_text(), true);
  kernel.set(0, box, words, patience_of(device));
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

std::unique_ptr<Transport> open_resident(const Outfit& outfit) {
  return std::make_unique<Residence>(outfit);
}

bool can_stay(Device& device) {
  static std::mutex mutex;
  static std::map<const Device*, bool> verdicts;
  const std::scoped_lock lock(mutex);
  if (!verdicts.contains(&device)) {
    verdicts[&device] = device.facts.claims_sharing && passes_trial(device);
  }
  return verdicts[&device];
}

}  // namespace headrace::detail::opencl
