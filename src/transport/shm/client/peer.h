// The C library's handle, and the helpers that its files share.
#ifndef HEADRACE_SHM_PEER_H
#define HEADRACE_SHM_PEER_H

#include <time.h>

#include "layout.h"

struct HeadraceShm {
  ShmRole role;
  int connection;
  ShmReply reply;
  HeadraceFormat format;
  ShmWords* words;  // the start of the mapping
  ShmHead* heads;
  ShmReceipt* receipts;
  char* values;

  uint64_t position;  // after the last record that was published or taken
  uint64_t claimed;   // at least `position`
  uint64_t limit;     // up to here, the other side's count need not be read again
  uint64_t lost;
  uint64_t taken;
  uint64_t next_sequence;
  bool closed;
  HeadraceStatus after_park;  // `headrace_ok` until that is handed out
  bool run_has_gone;
  int64_t idle_since_ns;  // 0 while records flow
  HeadraceResult result;
};

// Sets the text of `headrace_shm_error`, and returns `status`.
__attribute__((format(printf, 2, 3))) HeadraceStatus headrace_shm_fail(HeadraceStatus status,
                                                                       const char* format, ...);

// A peer that has lost its ticket writes no more. Relaxed, since the ticket guards no other data.
static inline bool holds_ticket(const HeadraceShm* shm) {
  return __atomic_load_n(&shm->words->ticket, __ATOMIC_RELAXED) == shm->reply.ticket;
}

// Frees the slots of all results taken. Pairs with the run's acquire of `released` in
// nodes/shm_sink.cpp.
static inline void release_results(HeadraceShm* shm) {
  __atomic_store_n(&shm->words->released, shm->position, __ATOMIC_RELEASE);
}

static inline int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline void sleep_ns(long ns) {
  const struct timespec time = {0, ns};
  nanosleep(&time, NULL);
}

#endif
