// A test kernel that shows whether a running kernel and the host see each other's words, and the
// data behind them.

#include <headrace/detail/opencl/prelude.cl>
#include <headrace/detail/opencl/sharing.cl>

kernel void headrace_kernel(global struct Mailbox* mailbox, global uint* data, uint max_polls) {
  uint served = 0;
  for (uint polls = 0; polls < max_polls && headrace_acquire(&mailbox->expired) == 0; ++polls) {
    if (headrace_acquire(&mailbox->posted) == served) continue;
    data[1] = ~data[0];
    headrace_count(mailbox->done);
    ++served;
  }
}
