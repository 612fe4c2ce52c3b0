// A batch: the calls of a stage that go to an OpenCL device together. C++ and OpenCL C both read
// this text.
//
//   input    the stage and its arrays | BatchHead | leads and samples | a BatchJob for each call
//   output   a BatchOutcome for each call | their values, in the order in which they asked for room
//
// Every part starts at a multiple of `batch_unit` bytes.

enum { batch_unit = 16 };

// Bits of an outcome's flags, beside the stage's own.
enum { batch_skipped = 1 << 29, batch_overrun = 1 << 30 };

struct BatchHead {
  u64 jobs_at;
  u64 scratch_bytes;  // of each work-group
  u64 kept_at;        // within the state
  u32 kept_size;
  u32 rows;
  u32 columns;
  u32 jobs;
  u32 units;  // of the output that are in use; work-groups add to it
  u32 full_scale;
};

struct BatchJob {
  u64 samples_at;
  u64 lead_at;
  u32 size;
  u32 offset;
  u32 range;
  u32 capacity;
  u32 flags;
  u32 spare;
};

struct BatchOutcome {
  u32 unit;  // where its values start
  u32 count;
  u32 omitted;
  u32 flags;
};
