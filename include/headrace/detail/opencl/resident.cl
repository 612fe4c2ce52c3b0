// The persistent OpenCL kernel, which stays for one lease. No work-group waits for another, and one
// that finds nothing to do in `max_polls` polls exits, so the kernel ends even if the host never
// writes again.

#include <headrace/detail/opencl/sharing.cl>

#define HEADRACE_LEAVE 0xffffffff

// Gives a call's number in its batch, times `mailbox_slots`, plus its slot.
uint headrace_claim(global struct Mailbox* mailbox, uint lease, uint max_polls) {
  for (uint polls = 0; polls < max_polls; ++polls) {
    if ((int)(headrace_acquire(&mailbox->expired) - lease) >= 0) break;
    uint ticket = headrace_acquire(&mailbox->claimed);
    if (ticket == headrace_acquire(&mailbox->posted) ||
        !atomic_compare_exchange_strong_explicit(&mailbox->claimed, &ticket, ticket + 1,
                                                 memory_order_acq_rel, memory_order_acquire,
                                                 HEADRACE_SCOPE)) {
      continue;
    }
    // The host may be filling another slot. It writes `first` before `jobs`, so that slot shows
    // either its old tickets or later ones than this.
    for (uint slot = 0; slot < mailbox_slots; ++slot) {
      const uint jobs = headrace_acquire(&mailbox->jobs[slot]);
      const uint number = ticket - headrace_acquire(&mailbox->first[slot]);
      if (number < jobs) return number * mailbox_slots + slot;
    }
  }
  return HEADRACE_LEAVE;
}

// A slot is an input, and then an output.
kernel __attribute__((reqd_work_group_size(HEADRACE_TEAM, 1, 1))) void headrace_kernel(
    global struct Mailbox* mailbox, global uchar* slots, ulong slot_bytes, ulong head_at,
    ulong output_at, global uchar* scratch, global uchar* state, uint max_polls, uint lease) {
  local uint exchange[HEADRACE_EXCHANGE_WORDS];
  for (;;) {
    const uint claim = headrace_broadcast(
        exchange, team_rank() == 0 ? headrace_claim(mailbox, lease, max_polls) : 0);
    if (claim == HEADRACE_LEAVE) return;
    global uchar* input = slots + claim % mailbox_slots * slot_bytes;
    headrace_serve(input, head_at, input + output_at, scratch, state, exchange,
                   claim / mailbox_slots);
    if (team_rank() == 0) headrace_count(&mailbox->done[claim % mailbox_slots]);
    // Without this, a compiler may join the first member's two branches across the loop's end.
    team_sync();
  }
}
