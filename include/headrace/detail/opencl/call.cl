// The `Call` that a stage's OpenCL body gets, and the functions that it may call.
// docs/reference/opencl.md has the contract. A team is a work-group of `HEADRACE_TEAM` items: 1, or
// a multiple of 16.

// Each work-item has its own.
typedef struct {
  Parameters parameters;
  global const In* in;
  uint size;
  uint offset;
  uint range;
  uint rows;
  uint columns;
  uint flags;
  uint full_scale;
  global const In* lead;
  global Out* out;
  uint out_size;
  global void* state;
  global void* kept;
  uint kept_size;

  struct {
    local uint* exchange;
    global struct BatchHead* head;
    global uchar* output;
    global uchar* scratch;
    ulong scratch_taken;
    uint capacity;
    struct BatchOutcome outcome;
  } engine;
} Call;

#define HEADRACE_EXCHANGE_WORDS (HEADRACE_TEAM + HEADRACE_TEAM / 16 + 1)

uint team_size(void) { return HEADRACE_TEAM; }
uint team_rank(void) { return HEADRACE_TEAM == 1 ? 0 : get_local_id(0); }

void team_sync(void) {
#if HEADRACE_TEAM > 1
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
}

// The first member's value.
uint headrace_broadcast(local uint* exchange, uint value) {
  if (HEADRACE_TEAM == 1) return value;
  if (team_rank() == 0) exchange[0] = value;
  team_sync();
  value = exchange[0];
  team_sync();
  return value;
}

// Gives the sum over the members of lower rank, and sets that over all. Rows of 16 are added first.
#define HEADRACE_SCAN(name, Type)                                                       \
  Type name(Call* call, Type value, Type* total) {                                      \
    Type before = 0;                                                                    \
    *total = value;                                                                     \
    if (HEADRACE_TEAM == 1) return before;                                              \
    local uint* exchange = call->engine.exchange;                                       \
    const uint rank = team_rank();                                                      \
    exchange[rank] = as_uint(value);                                                    \
    team_sync();                                                                        \
    for (uint i = rank / 16 * 16; i < rank; ++i) before += as_##Type(exchange[i]);      \
    if (rank % 16 == 15) exchange[HEADRACE_TEAM + rank / 16] = as_uint(before + value); \
    team_sync();                                                                        \
    *total = 0;                                                                         \
    for (uint row = 0; row < HEADRACE_TEAM / 16; ++row) {                               \
      if (row == rank / 16) before += *total;                                           \
      *total += as_##Type(exchange[HEADRACE_TEAM + row]);                               \
    }                                                                                   \
    team_sync();                                                                        \
    return before;                                                                      \
  }

HEADRACE_SCAN(team_scan, uint)
HEADRACE_SCAN(headrace_scan_floats, float)

float team_sum(Call* call, float value) {
  float total;
  headrace_scan_floats(call, value, &total);
  return total;
}

bool team_any(Call* call, bool holds) {
  uint total;
  team_scan(call, holds ? 1 : 0, &total);
  return total != 0;
}

ulong headrace_units(ulong bytes) { return (bytes + batch_unit - 1) / batch_unit; }

// A kernel cannot be ended, so one that takes too much gets the same memory again.
global void* take(Call* call, ulong bytes) {
  const ulong at = call->engine.scratch_taken;
  call->engine.scratch_taken += headrace_units(bytes) * batch_unit;
  if (call->engine.scratch_taken <= call->engine.head->scratch_bytes) {
    return call->engine.scratch + at;
  }
  call->engine.outcome.flags |= batch_overrun;
  return call->engine.scratch;
}

// The highest four bits are the engine's.
void flag(Call* call, uint bits) { call->engine.outcome.flags |= bits & 0x0fffffff; }
void skip(Call* call) { call->engine.outcome.flags |= batch_skipped; }

void resize(Call* call, uint count) {
  const uint truncated = 2;
  struct BatchOutcome* outcome = &call->engine.outcome;
  const bool again = outcome->unit != 0;
  outcome->count = min(count, again ? outcome->count : call->engine.capacity);
  outcome->omitted = count - outcome->count;
  outcome->flags |= (outcome->omitted != 0 ? truncated : 0) | (again ? batch_overrun : 0);
  uint unit = outcome->unit;
  if (!again && team_rank() == 0) {
    unit =
        atomic_add(&call->engine.head->units, (uint)headrace_units(outcome->count * sizeof(Out)));
  }
  outcome->unit = headrace_broadcast(call->engine.exchange, unit);
  call->out = (global Out*)(call->engine.output + (ulong)outcome->unit * batch_unit);
  call->out_size = outcome->count;
}

void run(Call* call);

// Makes one call of a batch.
void headrace_serve(global uchar* input, ulong head_at, global uchar* output, global uchar* scratch,
                    global uchar* state, local uint* exchange, uint number) {
  global struct BatchHead* head = (global struct BatchHead*)(input + head_at);
  const struct BatchJob job = ((global const struct BatchJob*)(input + head->jobs_at))[number];
  const struct BatchOutcome nothing = {0, 0, 0, 0};
  Call call;
  call.parameters = headrace_parameters(input);
  call.in = (global const In*)(input + job.samples_at);
  call.size = job.size;
  call.offset = job.offset;
  call.range = job.range;
  call.rows = head->rows;
  call.columns = head->columns;
  call.flags = job.flags;
  call.full_scale = head->full_scale;
  call.lead = (global const In*)(input + job.lead_at);
  call.out = 0;
  call.out_size = 0;
  call.state = state;
  call.kept = state + head->kept_at;
  call.kept_size = head->kept_size;
  call.engine.exchange = exchange;
  call.engine.head = head;
  call.engine.output = output;
  call.engine.scratch = scratch + get_group_id(0) * head->scratch_bytes;
  call.engine.scratch_taken = 0;
  call.engine.capacity = job.capacity;
  call.engine.outcome = nothing;
  if (!HEADRACE_COUNT_VARIES) resize(&call, job.capacity);
  run(&call);
  if (team_rank() == 0) ((global struct BatchOutcome*)output)[number] = call.engine.outcome;
  team_sync();
}
