// Puts records into a run in another process, or takes its results, through shared memory. For C99
// and C++. Link headrace::shm, which needs only libc. docs/reference/shared-memory.md is the
// manual.
#ifndef HEADRACE_SHM_H
#define HEADRACE_SHM_H

// NOLINTBEGIN(modernize-*): this is C.
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// As a timeout, wait without end. A timeout of 0 or less never waits.
#define HEADRACE_FOREVER INT64_MAX
// Flags of a result. A producer may set those for NaN, incomplete, saturated and partial records,
// and bits 8 to 23 as its own.
#define HEADRACE_AFTER_LOSS 1U      // the record before it was lost or passed over
#define HEADRACE_TRUNCATED 2U       // a cap on the count left values out
#define HEADRACE_HAS_NAN 4U         // a stage read a NaN sample
#define HEADRACE_LATE 8U            // it was taken after the deadline
#define HEADRACE_NO_FLUX 16U        // a frame, or one of its windows, had no spot to measure
#define HEADRACE_INCOMPLETE 32U     // some of the record never arrived
#define HEADRACE_SATURATED 64U      // a stage read a sample at the end of its scale
#define HEADRACE_PARTIAL 128U       // it comes from what a stage held at the stream's end
#define HEADRACE_PARKED 0x1000000U  // it is the sink's `park`, and no command follows

typedef enum HeadraceStatus {
  headrace_ok,
  headrace_timeout,  // no run, free slot or result came in time
  headrace_ended,    // the stream is closed or the run stopped; a consumer has had the last result
  headrace_failed,   // the run has failed, died or detached this process, or a system call failed
  headrace_invalid,  // a bad argument, a call out of turn, or a refusal by the run
} HeadraceStatus;

// One attachment. One thread at a time uses it.
typedef struct HeadraceShm HeadraceShm;

typedef struct HeadraceField {
  char name[52];
  char dtype[12];   // as in NumPy, such as "int32" or "complex128"
  uint32_t offset;  // in bytes, within an element
} HeadraceField;

// The library owns the next two, and later versions may add members at their ends.
typedef struct HeadraceFormat {
  uint32_t rows;     // over all axes but the last, so 1 for a record of one dimension
  uint32_t columns;  // elements in a row
  uint32_t varies;   // 1 if each result has a count of its own, such as of peaks
  uint32_t depth;    // slots in the ring
  uint32_t element_bytes;
  uint32_t field_count;
  const HeadraceField* fields;  // of an element. A plain number has one, "value".
} HeadraceFormat;

typedef struct HeadraceResult {
  const void* values;
  uint64_t count;  // of elements
  uint64_t sequence;
  uint64_t tag;
  int64_t timestamp_ns;  // on CLOCK_MONOTONIC
  uint64_t version;      // of the parameters that made it
  uint64_t omitted;      // values that a cap left out
  uint32_t flags;
} HeadraceResult;

// Both wait for a run that has a node of this name, and set `*shm`, to null unless they succeed.
HeadraceStatus headrace_shm_attach_producer(HeadraceShm** shm, const char* name, const char* dtype,
                                            uint32_t rows, uint32_t columns, int64_t timeout_ns);
HeadraceStatus headrace_shm_attach_consumer(HeadraceShm** shm, const char* name,
                                            int64_t timeout_ns);
// Frees the attachment and its slots, and leaves the stream open for another process. Takes null.
void headrace_shm_detach(HeadraceShm* shm);

// Valid until the detach.
const HeadraceFormat* headrace_shm_format(const HeadraceShm* shm);
// Why this thread's last failed attach, `headrace_failed` or `headrace_invalid` came, in one line.
const char* headrace_shm_error(void);

// Gives the next slot, to be filled in place. It is aligned to 128 bytes, and still holds an older
// record. A producer may hold all the slots at once, as a card's DMA needs.
HeadraceStatus headrace_shm_claim(HeadraceShm* shm, void** slot, int64_t timeout_ns);
// Hands over the slot that was claimed first. Latency counts from `timestamp_ns`, which is on
// CLOCK_MONOTONIC, or 0 for now.
HeadraceStatus headrace_shm_publish(HeadraceShm* shm, uint64_t tag, int64_t timestamp_ns,
                                    uint32_t flags);
// Gives up `count` records before the next one that is published. The run counts them as lost.
HeadraceStatus headrace_shm_count_lost(HeadraceShm* shm, uint64_t count);
// Ends the stream, once the run has read what has been published. It does not wait for that.
HeadraceStatus headrace_shm_close(HeadraceShm* shm);

// Gives the next result, or behind the policy `latest` the newest. It and its values are valid
// until the next take or the detach. A sink's `park` comes last, even if the run was killed.
HeadraceStatus headrace_shm_take(HeadraceShm* shm, const HeadraceResult** result,
                                 int64_t timeout_ns);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif
