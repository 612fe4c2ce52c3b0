// The kernel that is launched for each batch.

kernel __attribute__((reqd_work_group_size(HEADRACE_TEAM, 1, 1))) void headrace_kernel(
    global uchar* input, ulong head_at, global uchar* output, global uchar* scratch,
    global uchar* state) {
  local uint exchange[HEADRACE_EXCHANGE_WORDS];
  const uint jobs = ((global const struct BatchHead*)(input + head_at))->jobs;
  for (uint job = get_group_id(0); job < jobs; job += get_num_groups(0)) {
    headrace_serve(input, head_at, output, scratch, state, exchange, job);
  }
}
