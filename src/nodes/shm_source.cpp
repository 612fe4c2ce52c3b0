// Submits the slots that a producer has published to the run, without copying them. The producer is
// not trusted, so each shared word is read once and checked. transport/shm/client/layout.h
// describes those words.
#include "nodes/shm_source.hpp"

#include <optional>
#include <utility>

#include "base/deadline_wait.hpp"
#include "base/settings.hpp"
#include "transport/shm/peer_admission.hpp"
#include "transport/shm/shared_ring.hpp"

namespace headrace::detail {
namespace {

// Submits the shared ring's records to the run, and returns finished slots to the producer.
class ShmSourceLoop {
 public:
  ShmSourceLoop(ShmPeerAdmission& admission, SharedRing& ring, const Buffers& buffers,
                const Log& log)
      : admission_(admission), ring_(ring), buffers_(buffers), log_(log) {}
  ShmSourceLoop(const ShmSourceLoop&) = delete;
  ShmSourceLoop& operator=(const ShmSourceLoop&) = delete;

  void run(const std::atomic<bool>& stopping, u32 spins) {
    buffers_.register_memory(ring_.values(), ring_.owner());
    for (DeadlineWait wait(forever, spins); !stopping && !is_over_;) {
      const u64 before = submitted_ + released_ + lost_;
      poll_producer();
      reclaim();
      if (submitted_ + released_ + lost_ != before) wait = DeadlineWait(forever, spins);
      wait.pause();
    }
  }

  // Records that the producer has published and the run has not taken count as lost. The producer
  // loads `ticket` after each of its stores, and all these accesses are sequentially consistent. So
  // a record whose publishing succeeded is always counted.
  ~ShmSourceLoop() {
    __atomic_store_n(&ring_.words().ticket, 0, __ATOMIC_SEQ_CST);
    if (const std::optional<Words> words = is_attached() ? read_words() : std::nullopt) {
      count_lost_up_to(words->lost);
      buffers_.count_lost(words->published - submitted_);
    }
    admission_.shut_down();
  }

 private:
  struct Words {
    u64 closed;
    u64 lost;
    u64 published;
  };

  bool is_attached() const { return admission_.occupancy() >= ShmPeerAdmission::Occupancy::taken; }

  // Each load acquires from the producer's store in ring.c. They are read in this order so that
  // `closed` is never newer than `lost`, nor `lost` than `published`.
  std::optional<Words> read_words() const {
    const ShmWords& shared = ring_.words();
    const Words words{__atomic_load_n(&shared.closed, __ATOMIC_ACQUIRE),
                      __atomic_load_n(&shared.lost, __ATOMIC_SEQ_CST),
                      __atomic_load_n(&shared.published, __ATOMIC_SEQ_CST)};
    const bool is_sane = words.closed <= shm_complete && words.lost <= SHM_MAX_LOST &&
                         words.published >= submitted_ &&
                         words.published <= released_ + ring_.depth();
    return is_sane ? std::optional(words) : std::nullopt;
  }

  void poll_producer() {
    const ShmPeerAdmission::Occupancy occupancy = admission_.occupancy();
    if (occupancy == ShmPeerAdmission::Occupancy::empty) return;
    if (occupancy == ShmPeerAdmission::Occupancy::requested) return attach_peer();
    const std::optional<Words> words = read_words();
    if (!words) return detach_peer("has written impossible counts, and is detached");
    while (submitted_ < words->published) {
      if (!submit()) return;
    }
    count_lost_up_to(words->lost);
    if (words->closed == shm_complete) {
      is_over_ = true;
    } else if (occupancy == ShmPeerAdmission::Occupancy::left) {
      detach_peer("has left without closing the stream");
    }
  }

  // Resets the shared words for a new producer. The stores are relaxed, since the reply through the
  // socket orders them.
  void attach_peer() {
    ShmWords& words = ring_.words();
    __atomic_store_n(&words.published, submitted_, __ATOMIC_RELAXED);
    __atomic_store_n(&words.lost, lost_ = 0, __ATOMIC_RELAXED);
    __atomic_store_n(&words.closed, shm_open_still, __ATOMIC_RELAXED);
    __atomic_store_n(&words.released, released_, __ATOMIC_RELAXED);
    admission_.admit(ring_.invite(submitted_), ring_.memory());
  }

  void detach_peer(const char* what) {
    ring_.revoke();
    log_(admission_.detach(what));
  }

  // True if the run has accepted the next record. The loads are relaxed, since the acquire of
  // `published` has ordered them.
  bool submit() {
    const ShmHead& head = ring_.head(submitted_);
    const u64 lost = __atomic_load_n(&head.number, __ATOMIC_RELAXED);
    const i64 timestamp_ns = __atomic_load_n(&head.timestamp_ns, __ATOMIC_RELAXED);
    if (lost > SHM_MAX_LOST || timestamp_ns < 0 || timestamp_ns > SHM_MAX_TIMESTAMP) {
      detach_peer("has written an impossible head, and is detached");
      return false;
    }
    count_lost_up_to(lost);
    const Metadata metadata{.tag = __atomic_load_n(&head.tag, __ATOMIC_RELAXED),
                            .timestamp = Clock::time_point(Duration(timestamp_ns)),
                            .flags = u32(__atomic_load_n(&head.flags, __ATOMIC_RELAXED))};
    const Status status =
        buffers_.submit({.memory = ring_.slot(submitted_), .metadata = metadata}, Duration::zero());
    if (status == Status::ok) ++submitted_;
    is_over_ = status != Status::ok && status != Status::full;
    return status == Status::ok;
  }

  void count_lost_up_to(u64 lost) {
    if (lost > lost_) buffers_.count_lost(lost - std::exchange(lost_, lost));
  }

  void reclaim() {
    const u64 before = released_;
    Status status = Status::ok;
    while ((status = buffers_.reclaim(Duration::zero()).status) == Status::ok) ++released_;
    is_over_ |= status != Status::empty;
    // Releases the slots to the producer's acquire in `look_for_slot`.
    if (released_ != before) __atomic_store_n(&ring_.words().released, released_, __ATOMIC_RELEASE);
  }

  ShmPeerAdmission& admission_;
  SharedRing& ring_;
  const Buffers& buffers_;
  const Log& log_;
  u64 submitted_ = 0;
  u64 released_ = 0;
  u64 lost_ = 0;  // how many of the present producer's losses the run has counted
  bool is_over_ = false;
};

}  // namespace

Source ShmSource::open(const std::string& node, const Startup& startup) const {
  const ExpectedType expected{dtype, shape};
  if (!expected.is_complete() && startup.is_check()) {
    refuse(node, "cannot be checked without `dtype` and `shape`; give both");
  }
  const auto admission = std::make_shared<ShmPeerAdmission>(node, name, shm_producer, expected);
  if (!expected.is_complete()) startup.log(admission->waiting_line());

  Source source;
  source.source_spec.node = node;
  source.source_spec.format = full_scale.applied_to(admission->await_format(startup), node);
  source.source_spec.buffers = BufferPlace::host;
  source.source_spec.untrusted = true;
  const auto ring = std::make_shared<SharedRing>(node, source.source_spec.format, depth,
                                                 SharedRing::ConsumerOptions{});
  source.lend = [admission, ring](const Buffers& buffers, const std::atomic<bool>& stopping,
                                  const NodeContext& node_context) {
    if (admission->occupancy() == ShmPeerAdmission::Occupancy::empty)
      node_context.log(admission->waiting_line());
    ShmSourceLoop(*admission, *ring, buffers, node_context.log).run(stopping, node_context.spins);
  };
  return source;
}

}  // namespace headrace::detail
