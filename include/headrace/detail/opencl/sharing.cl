// Atomics between a running kernel and the host, in OpenCL C 2.0 or 3.0.

// Where a device lacks the widest scope, the trial shows whether its own reaches the host.
#if __OPENCL_C_VERSION__ < 300 || defined(__opencl_c_atomic_scope_all_devices)
#define HEADRACE_SCOPE memory_scope_all_svm_devices
#else
#define HEADRACE_SCOPE memory_scope_device
#endif

typedef atomic_uint MailWord;

#include <headrace/detail/opencl/mailbox.cl>

uint headrace_acquire(global MailWord* word) {
  return atomic_load_explicit(word, memory_order_acquire, HEADRACE_SCOPE);
}

void headrace_count(global MailWord* word) {
  atomic_fetch_add_explicit(word, 1, memory_order_acq_rel, HEADRACE_SCOPE);
}
