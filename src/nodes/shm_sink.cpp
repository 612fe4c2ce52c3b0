// Copies a run's results into shared memory. A result is counted, and its latency measured, only
// when a consumer takes it. transport/shm/client/layout.h describes the shared words.
#include "nodes/shm_sink.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "base/deadline_wait.hpp"
#include "base/text.hpp"
#include "run/sink_endpoint.hpp"
#include "transport/shm/lifeline.hpp"
#include "transport/shm/peer_admission.hpp"
#include "transport/shm/shared_ring.hpp"

namespace headrace::detail {
namespace {

// Moves results from the run into the shared ring, and follows the consumer's progress.
class ShmSinkLoop {
 public:
  ShmSinkLoop(const std::string& node, std::shared_ptr<ShmPeerAdmission> admission,
              std::shared_ptr<SinkEndpoint> end, const Format& format, u32 depth)
      : node_(node),
        admission_(std::move(admission)),
        end_(std::move(end)),
        keeps_latest_(end_->keeps_latest()),
        ring_(node, format, depth,
              {end_->deadline(), keeps_latest_, end_->park(), end_->next_sequence()}),
        element_bytes_(format.element.bytes),
        slots_(ring_.depth()),
        released_(keeps_latest_ ? never : 0) {}

  void drain(const Reader<std::byte>& /*reader*/, Delivery& delivery) {
    const Lifeline lifeline(ring_.words().lifeline);
    try {
      run(delivery);
    } catch (...) {
      close(shm_broken);
      admission_->shut_down();
      throw;
    }
    admission_->shut_down();
  }

 private:
  struct Place {
    u64 position;
    u64 start;  // byte offset in the values. Except under `latest`, it grows without wrapping.
  };

  // The run's own copy of what it has put in a slot.
  struct Published {
    Place place{};
    Result<std::byte> result;
    bool is_waiting = false;  // neither taken by the consumer nor replaced
  };

  void run(Delivery& delivery) {
    const NodeContext& node_context = delivery.node_context;
    if (admission_->occupancy() == ShmPeerAdmission::Occupancy::empty)
      node_context.log(admission_->waiting_line());
    Result<std::byte> result;  // if its status is `ok`, it is waiting for room
    for (DeadlineWait wait(forever, node_context.spins);; wait.pause()) {
      const bool is_urgent = delivery.urgent;
      if (!result && closed_ == shm_open_still) result = end_->fetch(Duration::zero());
      if (result.status == Status::ended) close(shm_complete);
      if (result.status == Status::failed) close(shm_broken);
      const bool has_published = result && publish(result);
      const bool has_freed_slots = poll_consumer(node_context.log);
      if (keeps_latest_) count_replaced();
      delivery.records.set(taken_);
      if (has_published) result = {};
      if (has_published || has_freed_slots) wait = DeadlineWait(forever, node_context.spins);
      if (is_urgent && !has_published) return close(shm_complete);
    }
  }

  // Only the first call has an effect. The store releases the final `published` count to the
  // consumer's acquire in `look_for_result`.
  void close(ShmClosed how) {
    if (closed_ != shm_open_still) return;
    __atomic_store_n(&ring_.words().closed, closed_ = how, __ATOMIC_RELEASE);
  }

  // Results lie one after another, and none wraps around the memory's end. Empty if there is no
  // room.
  std::optional<Place> place_in_order(u64 bytes) const {
    const u64 capacity = ring_.values().size();
    if (bytes > capacity) {
      throw Error(node_ + ": a result of " + bytes_text(bytes) + " is larger than the ring's " +
                  bytes_text(capacity) + "; raise `depth`");
    }
    const u64 start = free_ % capacity + bytes > capacity ? round_up(free_, capacity) : free_;
    const u64 oldest =
        released_ == published_ ? start : slots_[released_ % ring_.depth()].place.start;
    if (published_ - released_ == ring_.depth() || start + bytes - oldest > capacity) return {};
    return Place{published_, start};
  }

  // Under `latest`, whether the consumer has this result or may be about to take it.
  bool is_in_use(const Published& slot) const {
    return slot.place.position == released_ || slot.place.position + 1 == published_;
  }

  Place place_of_latest() const {
    u64 slot = 0;
    while (slots_[slot].result && is_in_use(slots_[slot])) ++slot;
    return {round_up<u64>(published_, ring_.depth()) + slot,
            u64(ring_.slot(slot).data() - ring_.values().data())};
  }

  // False if there is no room.
  bool publish(Result<std::byte> result) {
    const u64 bytes = result.values.size();
    const std::optional<Place> place = keeps_latest_ ? place_of_latest() : place_in_order(bytes);
    if (!place) return false;

    const u64 offset = place->start % ring_.values().size();
    const std::span values = ring_.values().subspan(offset, bytes);
    std::ranges::copy(std::exchange(result.values, values), values.begin());
    ring_.head(place->position) = {
        result.sequence, result.tag,    result.timestamp.time_since_epoch().count(),
        result.flags,    offset,        bytes / element_bytes_,
        result.version,  result.omitted};
    slots_[place->position % ring_.depth()] = {*place, result, true};
    free_ = round_up(place->start + bytes, SharedRing::alignment);
    published_ = place->position + 1;
    // Both release the head and the values to the consumer's acquire in `look_for_result`.
    if (keeps_latest_) {
      __atomic_store_n(&ring_.words().published, published_, __ATOMIC_SEQ_CST);
    } else {
      __atomic_store_n(&ring_.words().published, published_, __ATOMIC_RELEASE);
    }
    return true;
  }

  // Reads each of the consumer's counts once. True if the consumer has freed a slot.
  bool poll_consumer(const Log& log) {
    const ShmPeerAdmission::Occupancy occupancy = admission_->occupancy();
    if (occupancy == ShmPeerAdmission::Occupancy::requested) attach_peer();
    if (occupancy < ShmPeerAdmission::Occupancy::taken) return false;
    // These acquire the slots and the receipts. In this order, each result that the consumer has
    // finished with is seen to have been taken.
    const u64 released = __atomic_load_n(&ring_.words().released, __ATOMIC_SEQ_CST);
    const u64 taken = __atomic_load_n(&ring_.words().taken, __ATOMIC_ACQUIRE);
    const bool is_sane =
        keeps_latest_ || (released_ <= released && released <= taken && taken <= published_);
    if (!is_sane || !read_receipts(taken)) {
      detach_peer(log, "has written impossible counts, and is detached");
      return false;
    }
    const bool has_made_room = std::exchange(released_, released) != released;
    const bool is_done = closed_ != shm_open_still && after_taken_ == published_;
    if (occupancy == ShmPeerAdmission::Occupancy::left && !is_done) detach_peer(log, "has left");
    return has_made_room;
  }

  // Counts the results that the consumer has taken. False if a receipt names a result that is not
  // waiting. The loads are relaxed, since the acquire of `taken` has ordered them.
  bool read_receipts(u64 taken) {
    for (; taken_ < taken; ++taken_) {
      const ShmReceipt& receipt = ring_.receipt(taken_);
      const u64 position =
          keeps_latest_ ? __atomic_load_n(&receipt.position, __ATOMIC_RELAXED) : taken_;
      Published& slot = slots_[position % ring_.depth()];
      if (slot.place.position != position || !std::exchange(slot.is_waiting, false)) return false;
      const i64 taken_ns = std::clamp<i64>(__atomic_load_n(&receipt.taken_ns, __ATOMIC_RELAXED), 0,
                                           SHM_MAX_TIMESTAMP);
      end_->count_taken(slot.result, Clock::time_point(Duration(taken_ns)));
      after_taken_ = position + 1;
    }
    return true;
  }

  void count_replaced() {
    for (Published& slot : slots_) {
      if (!is_in_use(slot) && std::exchange(slot.is_waiting, false)) end_->count_passed_over();
    }
  }

  // Resets the shared words for a new consumer. Except under `latest`, a result that the last
  // consumer held when it died is handed out again. The stores are relaxed, since the reply through
  // the socket orders them.
  void attach_peer() {
    ShmWords& words = ring_.words();
    __atomic_store_n(&words.published, published_, __ATOMIC_RELAXED);
    __atomic_store_n(&words.closed, closed_, __ATOMIC_RELAXED);
    __atomic_store_n(&words.released, released_, __ATOMIC_RELAXED);
    __atomic_store_n(&words.taken, keeps_latest_ ? taken_ : released_, __ATOMIC_RELAXED);
    admission_->admit(ring_.invite(keeps_latest_ ? after_taken_ : released_), ring_.memory());
  }

  void detach_peer(const Log& log, const char* what) {
    ring_.revoke();
    if (keeps_latest_) released_ = never;
    log(admission_->detach(what));
  }

  std::string node_;
  std::shared_ptr<ShmPeerAdmission> admission_;
  std::shared_ptr<SinkEndpoint> end_;
  bool keeps_latest_;
  SharedRing ring_;
  u64 element_bytes_;
  std::vector<Published> slots_;
  u64 free_ = 0;  // the next `Place::start`
  u64 published_ = 0;
  u64 released_;
  u64 taken_ = 0;
  u64 after_taken_ = 0;  // the position after the last result that was taken
  ShmClosed closed_ = shm_open_still;
};

}  // namespace

Sink ShmSink::open(const std::string& node) const {
  const auto admission = std::make_shared<ShmPeerAdmission>(node, name, shm_consumer);
  const auto end = std::make_shared<std::shared_ptr<SinkEndpoint>>();
  Sink sink;
  sink.node = node;
  sink.attach = [end](std::shared_ptr<SinkEndpoint> own) { *end = std::move(own); };
  sink.open = [node, admission, end, depth = depth](const Format& format) -> Sink::Drain {
    return std::bind_front(&ShmSinkLoop::drain,
                           std::make_shared<ShmSinkLoop>(node, admission, *end, format, depth));
  };
  return sink;
}

}  // namespace headrace::detail
