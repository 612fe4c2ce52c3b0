// The C library's hot path: claim, publish and take. These make a system call only once they have
// waited for a while.
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>

#include "peer.h"

// A wait spins, then yields, then sleeps. While the stream is idle, the socket is polled every
// `hang_up_check_ns` to learn whether the run has died.
static const int64_t spin_ns = 100000;
static const int64_t yield_ns = 2000000;
static const int64_t hang_up_check_ns = 10000000;

static HeadraceStatus misuse(const char* remedy) {
  return headrace_shm_fail(headrace_invalid, "%s", remedy);
}

static HeadraceStatus detached(void) {
  return headrace_shm_fail(headrace_failed, "the run has detached this process; see its log");
}

static HeadraceStatus died(void) { return headrace_shm_fail(headrace_failed, "the run has died"); }

// A run sends nothing after its reply, so only its closing makes the socket readable.
static bool has_hung_up(const HeadraceShm* shm) {
  struct pollfd request = {shm->connection, POLLIN, 0};
  return poll(&request, 1, 0) > 0;
}

// The socket closes only once the kernel has freed a killed run's memory, which can take long. The
// load acquires what the run's thread wrote before it ended.
static bool has_cut_lifeline(const HeadraceShm* shm) {
  return (__atomic_load_n(&shm->words->lifeline, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED) != 0;
}

// Repeats `look` for as long as it returns `headrace_timeout`. After the run has gone it looks once
// more, to see all that the run has written.
static HeadraceStatus await(HeadraceShm* shm, HeadraceStatus (*look)(HeadraceShm*),
                            int64_t timeout_ns) {
  for (int64_t start = 0;;) {
    const HeadraceStatus status = look(shm);
    if (status != headrace_timeout) {
      shm->idle_since_ns = 0;
      return status;
    }
    if (shm->run_has_gone) return died();
    const int64_t now = now_ns();
    if (start == 0) start = now;
    if (shm->idle_since_ns == 0) shm->idle_since_ns = now;
    if (has_cut_lifeline(shm)) {
      shm->run_has_gone = true;
    } else if (now - shm->idle_since_ns >= hang_up_check_ns) {
      shm->run_has_gone = has_hung_up(shm);
      shm->idle_since_ns = now;
    } else if (now - start >= timeout_ns) {
      return headrace_timeout;
    } else if (now - start >= yield_ns) {
      sleep_ns(50000);
    } else if (now - start >= spin_ns) {
      sched_yield();
    }
  }
}

// Whether the run still takes this producer's records. The producer's store to its words, and this
// load after it, are sequentially consistent with the run's clearing of the ticket in
// nodes/shm_source.cpp. So a record for which this returns `headrace_ok` has been counted.
static HeadraceStatus check_ticket(const HeadraceShm* shm) {
  const uint64_t ticket = __atomic_load_n(&shm->words->ticket, __ATOMIC_SEQ_CST);
  if (shm->closed || ticket == 0) return headrace_ended;
  return ticket == shm->reply.ticket ? headrace_ok : detached();
}

static HeadraceStatus may_produce(const HeadraceShm* shm) {
  if (shm == NULL || shm->role != shm_producer) return misuse("attach as a producer first");
  return check_ticket(shm);
}

static HeadraceStatus look_for_slot(HeadraceShm* shm) {
  const HeadraceStatus status = check_ticket(shm);
  if (status != headrace_ok || shm->claimed < shm->limit) return status;
  // Acquires the slots from the run's release of `released` in nodes/shm_source.cpp.
  shm->limit = __atomic_load_n(&shm->words->released, __ATOMIC_ACQUIRE) + shm->reply.depth;
  return shm->claimed < shm->limit ? headrace_ok : headrace_timeout;
}

HeadraceStatus headrace_shm_claim(HeadraceShm* shm, void** slot, int64_t timeout_ns) {
  if (slot == NULL) return misuse("give a place for the slot's address");
  *slot = NULL;
  HeadraceStatus status = may_produce(shm);
  if (status == headrace_ok) status = await(shm, look_for_slot, timeout_ns);
  if (status != headrace_ok) return status;
  *slot = shm->values + shm->claimed++ % shm->reply.depth * shm->reply.slot_bytes;
  return headrace_ok;
}

HeadraceStatus headrace_shm_publish(HeadraceShm* shm, uint64_t tag, int64_t timestamp_ns,
                                    uint32_t flags) {
  const HeadraceStatus status = may_produce(shm);
  if (status != headrace_ok) return status;
  if (shm->claimed == shm->position) return misuse("claim a slot before publishing it");
  if (timestamp_ns < 0 || timestamp_ns > SHM_MAX_TIMESTAMP) {
    return misuse("give a timestamp on CLOCK_MONOTONIC, or 0");
  }
  shm->heads[shm->position % shm->reply.depth] =
      (ShmHead){.number = shm->lost,
                .tag = tag,
                .timestamp_ns = timestamp_ns != 0 ? timestamp_ns : now_ns(),
                .flags = flags};
  // Releases the head and the samples to the run's load of `published` in nodes/shm_source.cpp.
  __atomic_store_n(&shm->words->published, ++shm->position, __ATOMIC_SEQ_CST);
  return check_ticket(shm);
}

HeadraceStatus headrace_shm_count_lost(HeadraceShm* shm, uint64_t count) {
  const HeadraceStatus status = may_produce(shm);
  if (status != headrace_ok) return status;
  if (count > SHM_MAX_LOST - shm->lost) return misuse("a producer can lose 2^48 records at most");
  shm->lost += count;
  __atomic_store_n(&shm->words->lost, shm->lost, __ATOMIC_SEQ_CST);
  return check_ticket(shm);
}

// A run that has died while its ring had free slots is noticed here at the latest.
HeadraceStatus headrace_shm_close(HeadraceShm* shm) {
  HeadraceStatus status = may_produce(shm);
  if (status != headrace_ok) return status;
  const bool has_gone = has_hung_up(shm);
  status = check_ticket(shm);
  if (status != headrace_ok) return status;
  if (has_gone) return died();
  shm->closed = true;
  // Releases the last counts to the run's acquire of `closed` in nodes/shm_source.cpp.
  __atomic_store_n(&shm->words->closed, shm_complete, __ATOMIC_RELEASE);
  return headrace_ok;
}

static HeadraceStatus look_for_result(HeadraceShm* shm) {
  if (!holds_ticket(shm)) return detached();
  if (shm->position < shm->limit) return headrace_ok;
  // These acquire the last count and the results from the run's stores in nodes/shm_sink.cpp.
  const uint64_t closed = __atomic_load_n(&shm->words->closed, __ATOMIC_ACQUIRE);
  shm->limit = __atomic_load_n(&shm->words->published, __ATOMIC_ACQUIRE);
  if (shm->position < shm->limit) return headrace_ok;
  if (closed == shm_broken) return headrace_shm_fail(headrace_failed, "the run has failed");
  return closed == shm_complete ? headrace_ended : headrace_timeout;
}

// Moves on to the newest result, and keeps the run from its slot: see `keeps_latest` in layout.h.
// True if results were passed over.
static bool hold_newest(HeadraceShm* shm) {
  const uint64_t depth = shm->reply.depth;
  const uint64_t next_number = (shm->position + depth - 1) / depth;
  do {
    shm->position = shm->limit - 1;
    __atomic_store_n(&shm->words->released, shm->position, __ATOMIC_SEQ_CST);
    shm->limit = __atomic_load_n(&shm->words->published, __ATOMIC_SEQ_CST);
  } while (shm->limit != shm->position + 1);
  return shm->position / depth != next_number;
}

static HeadraceStatus park_in_place_of(HeadraceShm* shm, HeadraceStatus status,
                                       const HeadraceResult** result) {
  if (status == headrace_timeout || shm->reply.park_bytes == 0) return status;
  shm->after_park = status;
  shm->result = (HeadraceResult){.values = shm->values + shm->reply.values_bytes,
                                 .count = shm->reply.park_bytes / shm->reply.element_bytes,
                                 .sequence = shm->next_sequence,
                                 .timestamp_ns = now_ns(),
                                 .flags = HEADRACE_PARKED};
  *result = &shm->result;
  return headrace_ok;
}

HeadraceStatus headrace_shm_take(HeadraceShm* shm, const HeadraceResult** result,
                                 int64_t timeout_ns) {
  if (result == NULL) return misuse("give a place for the result's address");
  *result = NULL;
  if (shm == NULL || shm->role != shm_consumer) return misuse("attach as a consumer first");
  if (shm->after_park != headrace_ok) return shm->after_park;
  if (holds_ticket(shm)) release_results(shm);
  const HeadraceStatus status = await(shm, look_for_result, timeout_ns);
  if (status != headrace_ok) return park_in_place_of(shm, status, result);

  uint32_t flags = shm->reply.keeps_latest != 0 && hold_newest(shm) ? HEADRACE_AFTER_LOSS : 0;
  const ShmHead head = shm->heads[shm->position % shm->reply.depth];
  const uint64_t capacity = shm->reply.values_bytes;
  if (head.offset > capacity || head.count > (capacity - head.offset) / shm->reply.element_bytes) {
    return park_in_place_of(
        shm, headrace_shm_fail(headrace_failed, "a process has written over the ring's heads"),
        result);
  }
  const int64_t now = now_ns();
  if ((int64_t)((uint64_t)now - head.timestamp_ns) > shm->reply.deadline_ns) flags |= HEADRACE_LATE;
  flags |= (uint32_t)head.flags;
  shm->result = (HeadraceResult){shm->values + head.offset, head.count,   head.number,  head.tag,
                                 head.timestamp_ns,         head.version, head.omitted, flags};
  shm->next_sequence = head.number + 1;
  shm->receipts[shm->taken % shm->reply.depth] = (ShmReceipt){shm->position++, now};
  // Releases the receipt to the run's acquire of `taken` in nodes/shm_sink.cpp.
  __atomic_store_n(&shm->words->taken, ++shm->taken, __ATOMIC_RELEASE);
  *result = &shm->result;
  return headrace_ok;
}
