// Connects to a run's socket, exchanges the hello and the reply, and maps the ring.
#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "peer.h"

// A run that has accepted the connection gets this long to answer, however short the timeout.
static const int64_t answer_ns = 1000000000;

static HeadraceStatus system_failure(const char* step) {
  return headrace_shm_fail(headrace_failed, "cannot %s: %s", step, strerror(errno));
}

// The reply's size, or 0 or less if the run has gone or stays silent.
static ssize_t receive(HeadraceShm* shm, int* memory, int64_t timeout_ns) {
  struct pollfd request = {shm->connection, POLLIN, 0};
  for (const int64_t start = now_ns(); poll(&request, 1, 10) <= 0;) {
    if (now_ns() - start >= (timeout_ns > answer_ns ? timeout_ns : answer_ns)) return 0;
  }
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
  } control;
  struct iovec part = {&shm->reply, sizeof shm->reply};
  struct msghdr message = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t size = recvmsg(shm->connection, &message, MSG_CMSG_CLOEXEC);
  if (size > 0 && CMSG_FIRSTHDR(&message) != NULL && control.header.cmsg_type == SCM_RIGHTS) {
    memcpy(memory, CMSG_DATA(&control.header), sizeof *memory);
  }
  return size;
}

static HeadraceStatus map(HeadraceShm* shm, const char* name, int memory, size_t reply_bytes) {
  const ShmReply* reply = &shm->reply;
  if (reply_bytes < offsetof(ShmReply, refusal) || reply->magic != SHM_MAGIC) {
    return headrace_shm_fail(headrace_invalid, "shm:%s is not a run's; choose another name", name);
  }
  if (reply->version != SHM_VERSION) {
    return headrace_shm_fail(
        headrace_invalid,
        "shm:%s has layout version %u, and this program version %u; build both from one release",
        name, reply->version, SHM_VERSION);
  }
  if (reply->refusal[0] != '\0') {
    return headrace_shm_fail(headrace_invalid, "shm:%s %.*s", name, (int)sizeof reply->refusal,
                             reply->refusal);
  }
  void* start =
      mmap(NULL, mapped_bytes(reply), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, memory, 0);
  if (start == MAP_FAILED) return system_failure("map the ring");

  shm->words = start;
  shm->heads = (ShmHead*)(shm->words + 1);
  shm->receipts = (ShmReceipt*)(shm->heads + reply->depth);
  shm->taken = __atomic_load_n(&shm->words->taken, __ATOMIC_RELAXED);
  shm->values = (char*)start + reply->values_at;
  shm->position = shm->claimed = shm->limit = reply->position;
  shm->next_sequence = reply->first_sequence;
  shm->format =
      (HeadraceFormat){reply->rows,          reply->columns,     reply->varies, reply->depth,
                       reply->element_bytes, reply->field_count, reply->fields};
  return headrace_ok;
}

// Returns `headrace_timeout` if no run is there, or it leaves or stays silent.
static HeadraceStatus try_attach(HeadraceShm* shm, const char* name, const ShmHello* hello,
                                 int64_t timeout_ns) {
  struct sockaddr_un address;
  HeadraceStatus status = headrace_shm_locate(name, &address);
  if (status != headrace_ok) return status;
  if (shm->connection >= 0) close(shm->connection);
  shm->connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (shm->connection < 0) return system_failure("make a socket");
  if (connect(shm->connection, (struct sockaddr*)&address, sizeof address) != 0) {
    const bool is_absent = errno == ENOENT || errno == ECONNREFUSED || errno == EAGAIN;
    return is_absent ? headrace_timeout : system_failure("reach the run");
  }
  if (headrace_shm_own_process(shm->connection) < 0) {
    return headrace_shm_fail(headrace_invalid, "shm:%s is another user's; choose another name",
                             name);
  }
  if (send(shm->connection, hello, sizeof *hello, MSG_NOSIGNAL) < 0) return headrace_timeout;
  int memory = -1;
  const ssize_t size = receive(shm, &memory, timeout_ns);
  status = size > 0 ? map(shm, name, memory, size) : headrace_timeout;
  if (memory >= 0) close(memory);
  return status;
}

static HeadraceStatus attach(HeadraceShm** attached, const char* name, const ShmHello* hello,
                             int64_t timeout_ns) {
  if (attached == NULL || name == NULL) {
    return headrace_shm_fail(headrace_invalid, "give a name, and a place for the handle");
  }
  *attached = NULL;
  HeadraceShm* shm = calloc(1, sizeof *shm);
  if (shm == NULL) return system_failure("allocate a handle");
  shm->role = (ShmRole)hello->role;
  shm->connection = -1;

  HeadraceStatus status = headrace_timeout;
  const int64_t start = now_ns();
  for (int64_t left = timeout_ns;; left = timeout_ns - (now_ns() - start)) {
    status = try_attach(shm, name, hello, left);
    if (status != headrace_timeout || now_ns() - start >= timeout_ns) break;
    sleep_ns(10000000);
  }
  if (status == headrace_ok) {
    *attached = shm;
    return status;
  }
  headrace_shm_detach(shm);
  if (status != headrace_timeout) return status;
  return headrace_shm_fail(status, "no run was ready at shm:%s in time; start one", name);
}

HeadraceStatus headrace_shm_attach_producer(HeadraceShm** shm, const char* name, const char* dtype,
                                            uint32_t rows, uint32_t columns, int64_t timeout_ns) {
  ShmHello hello = {SHM_MAGIC, SHM_VERSION, shm_producer, rows, columns, ""};
  snprintf(hello.dtype, sizeof hello.dtype, "%s", dtype != NULL ? dtype : "");
  return attach(shm, name, &hello, timeout_ns);
}

HeadraceStatus headrace_shm_attach_consumer(HeadraceShm** shm, const char* name,
                                            int64_t timeout_ns) {
  const ShmHello hello = {SHM_MAGIC, SHM_VERSION, shm_consumer, 0, 0, ""};
  return attach(shm, name, &hello, timeout_ns);
}

const HeadraceFormat* headrace_shm_format(const HeadraceShm* shm) {
  return shm != NULL ? &shm->format : NULL;
}

void headrace_shm_detach(HeadraceShm* shm) {
  if (shm == NULL) return;
  if (shm->words != NULL) {
    if (shm->role == shm_consumer && holds_ticket(shm)) release_results(shm);
    munmap(shm->words, mapped_bytes(&shm->reply));
  }
  if (shm->connection >= 0) close(shm->connection);
  free(shm);
}
