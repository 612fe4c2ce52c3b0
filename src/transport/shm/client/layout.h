// The messages and the shared memory between a run and its peer process, in C for both sides. Any
// change needs a new SHM_VERSION.
//
// The peer connects to the run's socket and sends a `ShmHello`. The `ShmReply` brings the geometry
// and a sealed memfd, which holds `ShmWords`, a `ShmHead` for each slot, as many `ShmReceipt`s, the
// values, and a sink's `park`. The writer is the producer or a sink's run; the reader is a source's
// run or the consumer.
//
//   Word        Its one writer   Readers      Meaning
//   published   the writer       the reader   records whose heads and values are whole
//   lost        a producer       the run      records that this producer has given up
//   closed      the writer       the reader   a `ShmClosed`: nothing more will be published
//   released    the reader       the writer   records whose slots may be written again
//   taken       a consumer       the run      results that have been handed out
//   ticket      the run          the peer     the attachment that may use the ring; 0 at the stop
//   lifeline    a sink's run     the consumer its thread's id; the kernel marks it at a kill
//   a head      the writer       the reader   of record `n`, at `n % depth`
//   a receipt   a consumer       the run      of the `n`th result handed out, at `n % depth`
//
// While no peer is attached, the run writes the peer's words, to set them for the next.
//
// Under `keeps_latest` the run never waits. Result `n` goes to any free slot, and has the position
// `n * depth + slot`. `published` is the newest position + 1. The consumer stores that position in
// `released`, and has the result if `published` is then still the same. The run reads `released`
// after each store to `published`, and leaves that slot and the newest alone. All four accesses are
// sequentially consistent, so at least one side sees the other's store.
#ifndef HEADRACE_SHM_LAYOUT_H
#define HEADRACE_SHM_LAYOUT_H

// NOLINTBEGIN(modernize-*): this is C.
#include <headrace/shm.h>
#include <stdbool.h>
#include <sys/un.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHM_MAGIC 0x6d687372U  // "rshm"
#define SHM_VERSION 3U
#define SHM_MAX_FIELDS 64
#define SHM_MAX_LOST (UINT64_C(1) << 48)
#define SHM_MAX_TIMESTAMP (INT64_C(1) << 62)

typedef enum ShmRole { shm_producer = 1, shm_consumer = 2 } ShmRole;
typedef enum ShmClosed { shm_open_still = 0, shm_complete = 1, shm_broken = 2 } ShmClosed;

// In every version, both messages start with the magic number and the version.
typedef struct ShmHello {
  uint32_t magic;
  uint32_t version;
  uint32_t role;
  uint32_t rows;  // this and the next two: the type of a producer's records
  uint32_t columns;
  char dtype[12];
} ShmHello;

typedef struct ShmReply {
  uint32_t magic;
  uint32_t version;
  char refusal[248];  // why the peer is rejected; only if empty is the rest valid
  uint64_t ticket;
  uint64_t position;  // the first record that this peer publishes or takes
  uint64_t values_at;
  uint64_t values_bytes;
  uint64_t park_bytes;      // after the values. The consumer's library hands them out last.
  uint64_t first_sequence;  // the number that `park` has if this peer takes no result
  uint64_t slot_bytes;      // from one of a producer's slots to the next
  int64_t deadline_ns;      // a result that is taken longer than this after its timestamp is late
  uint64_t keeps_latest;    // 1 if a consumer takes only the newest result
  uint32_t depth;
  uint32_t rows;
  uint32_t columns;
  uint32_t varies;
  uint32_t element_bytes;
  uint32_t field_count;
  HeadraceField fields[SHM_MAX_FIELDS];
} ShmReply;

// Each writer has 128 bytes, since a core fetches cache lines in pairs.
typedef struct ShmWords {
  uint64_t published;
  uint64_t lost;
  uint64_t closed;
  uint64_t writers_spare[13];
  uint64_t released;
  uint64_t taken;
  uint64_t readers_spare[14];
  uint64_t ticket;
  uint32_t lifeline;
  uint32_t runs_spare[29];
} ShmWords;

typedef struct ShmHead {
  uint64_t number;  // from a producer, its `lost` so far; from a run, the sequence number
  uint64_t tag;
  int64_t timestamp_ns;
  uint64_t flags;
  uint64_t offset;  // of the values, from `values_at`. Only a run sets these four.
  uint64_t count;
  uint64_t version;
  uint64_t omitted;
} ShmHead;

typedef struct ShmReceipt {
  uint64_t position;
  int64_t taken_ns;
} ShmReceipt;

static inline uint64_t mapped_bytes(const ShmReply* reply) {
  return reply->values_at + reply->values_bytes + reply->park_bytes;
}

// Makes the folder if need be, and checks that only this user can enter it. If this function or the
// next fails, `headrace_shm_error` says why.
HeadraceStatus headrace_shm_make_folder(const char* folder);
// Finds the socket of `name`, in a folder that has passed that check.
HeadraceStatus headrace_shm_locate(const char* name, struct sockaddr_un* address);

// The id of the process at the other end of a connection, or -1 if it is another user's.
int headrace_shm_own_process(int connection);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif
