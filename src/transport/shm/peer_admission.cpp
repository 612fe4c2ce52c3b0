// The thread that accepts connections to a shared-memory ring and checks each peer's hello.
#include "transport/shm/peer_admission.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/background_thread.hpp"
#include "base/text.hpp"
#include "transport/shm/listener.hpp"

namespace headrace::detail {
namespace {

// The most connections that have not sent a hello yet. The oldest is dropped, so silent ones keep
// no peer out.
constexpr std::size_t max_callers = 16;
constexpr int poll_ms = 10;

std::string noun_of(u32 role) { return role == shm_producer ? "producer" : "consumer"; }

bool is_readable(const Descriptor& connection) {
  pollfd request{connection.number(), POLLIN, 0};
  return poll(&request, 1, 0) > 0;
}

// Passes the descriptor `memory` with the reply, unless it is negative.
bool send_reply(const Descriptor& connection, ShmReply reply, int memory) {
  reply.magic = SHM_MAGIC;
  reply.version = SHM_VERSION;
  iovec part{&reply, sizeof reply};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof memory)> control{};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  if (memory >= 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof memory);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &memory, sizeof memory);
  }
  return sendmsg(connection.number(), &message, MSG_NOSIGNAL) > 0;
}

std::string type_text(const ExpectedType& type) {
  return (type.shape.extents.empty() ? "any number of" : type.shape.text()) + " " +
         std::string(type.dtype ? name_of(*type.dtype) : "samples");
}

}  // namespace

// What the admission thread shares with the node's thread. The mutex guards all that changes.
class ShmPeerAdmission::SharedState {
 public:
  SharedState(std::string node_name, std::string shm_name, ShmRole peers_role, ExpectedType type)
      : node(std::move(node_name)),
        name(std::move(shm_name)),
        role(peers_role),
        expected(std::move(type)),
        listener(std::in_place, node, "shm:" + name, address_of(node, name), SOCK_SEQPACKET) {}

  void serve() {
    for (std::vector<pollfd> requests; handle_events(requests);) {
      poll(requests.data(), requests.size(), poll_ms);
    }
  }

  void drop_peer() {
    peer.reset();
    occupancy = Occupancy::empty;
  }

  std::string process() const {
    return "process " + number_text(headrace_shm_own_process(peer->number()));
  }

  const std::string node;
  const std::string name;
  const ShmRole role;
  std::mutex mutex;
  ExpectedType expected;
  std::optional<Listener> listener;
  std::unique_ptr<Descriptor> peer;
  std::atomic<Occupancy> occupancy = Occupancy::empty;

 private:
  // Handles the sockets that are ready, and lists those to poll next. False after `shut_down`.
  bool handle_events(std::vector<pollfd>& requests) {
    const std::scoped_lock lock(mutex);
    if (!listener) {
      callers_.clear();
      return false;
    }
    if (auto caller = listener->accept()) callers_.push_back(std::move(caller));
    listener->keep_name();
    if (callers_.size() > max_callers) callers_.erase(callers_.begin());
    watch_peer();
    for (auto& caller : callers_) {
      if (!is_readable(*caller)) continue;
      // Checked again, so that a caller that comes after the peer's death is never told that the
      // ring still has a peer.
      watch_peer();
      if (occupancy != Occupancy::left) read_hello(std::move(caller));
    }
    std::erase(callers_, nullptr);

    requests = {{listener->number(), POLLIN, 0}};
    if (occupancy == Occupancy::left) return true;
    for (const auto& caller : callers_) requests.push_back({caller->number(), POLLIN, 0});
    if (peer) requests.push_back({peer->number(), POLLIN, 0});
    return true;
  }

  // A peer sends nothing after its hello, so more to read means that it has gone or is at fault.
  void watch_peer() {
    if (!peer || !is_readable(*peer)) return;
    if (occupancy == Occupancy::requested) return drop_peer();
    occupancy = Occupancy::left;
  }

  void read_hello(std::unique_ptr<Descriptor> caller) {
    ShmHello hello{};
    const ssize_t size = recv(caller->number(), &hello, sizeof hello, MSG_TRUNC);
    if (size <= 0) return;
    if (const std::string refusal = refusal_for(hello, size); !refusal.empty()) {
      ShmReply reply{};
      refusal.copy(reply.refusal, sizeof reply.refusal - 1);
      send_reply(*caller, reply, -1);
      return;
    }
    peer = std::move(caller);
    occupancy = Occupancy::requested;
  }

  // Why the caller is rejected, worded to follow "shm:NAME". Empty if it is accepted.
  std::string refusal_for(const ShmHello& hello, u64 size) {
    if (hello.magic == SHM_MAGIC && hello.version != SHM_VERSION) {
      return "has layout version " + number_text(SHM_VERSION) + ", and this program version " +
             number_text(hello.version) + "; build both from one release";
    }
    if (hello.magic != SHM_MAGIC || size != sizeof hello) return "cannot read this greeting";
    if (hello.role != role) return "takes a " + noun_of(role) + "; check the name";
    if (peer) {
      return "already has a " + noun_of(role) + ", " + process() + "; stop that one first";
    }
    return role == shm_producer ? check_type(hello) : "";
  }

  std::string check_type(const ShmHello& hello) {
    const std::string_view dtype(hello.dtype, strnlen(hello.dtype, sizeof hello.dtype));
    ExpectedType offered{dtype_named(dtype), {{hello.rows, hello.columns}}};
    if (hello.rows == 1) offered.shape = {{hello.columns}};
    if (!offered.dtype) {
      return "knows no type " + in_quotes(dtype) + "; give one such as int16, uint32 or float64";
    }
    if (offered.shape.samples() == 0 || offered.shape.samples() > max_samples) {
      return "takes 1 to " + number_text(max_samples) + " samples in a record, not " +
             offered.shape.text();
    }
    const Shape shape = (expected.shape.extents.empty() ? offered : expected).shape.shape();
    if (expected.dtype.value_or(*offered.dtype) != offered.dtype || shape.rows != hello.rows ||
        shape.columns != hello.columns) {
      return "takes records of " + type_text(expected) + ", not " + type_text(offered) +
             "; change one side";
    }
    // A producer tells only rows and columns, so a `shape` of more axes stays.
    expected.dtype = offered.dtype;
    if (expected.shape.extents.empty()) expected.shape = offered.shape;
    return "";
  }

  std::vector<std::unique_ptr<Descriptor>> callers_;
};

ShmPeerAdmission::ShmPeerAdmission(const std::string& node, const std::string& name, ShmRole role,
                                   ExpectedType expected)
    : shared_(std::make_shared<SharedState>(node, name, role, std::move(expected))),
      occupancy_(&shared_->occupancy),
      thread_(std::make_unique<BackgroundThread>("headrace-door",
                                                 [shared = shared_] { shared->serve(); })) {}

ShmPeerAdmission::~ShmPeerAdmission() { shut_down(); }

std::string ShmPeerAdmission::waiting_line() const {
  return shared_->node + ": waiting for a " + noun_of(shared_->role) + " at shm:" + shared_->name;
}

Format ShmPeerAdmission::await_format(const Startup& startup) const {
  for (const Clock::time_point start = Clock::now();; poll(nullptr, 0, poll_ms)) {
    const std::scoped_lock lock(shared_->mutex);
    const ExpectedType& type = shared_->expected;
    if (type.is_complete()) return {element_of(*type.dtype), type.shape};
    startup.check_wait(shared_->node, start);
  }
}

void ShmPeerAdmission::admit(const ShmReply& reply, int memory) const {
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->occupancy != Occupancy::requested) return;
  if (!send_reply(*shared_->peer, reply, memory)) return shared_->drop_peer();
  shared_->occupancy = Occupancy::taken;
}

std::string ShmPeerAdmission::detach(const std::string& what) const {
  const std::scoped_lock lock(shared_->mutex);
  std::string line = shared_->node + ": the " + noun_of(shared_->role) + ", " + shared_->process() +
                     ", " + what + "; waiting for another";
  shared_->drop_peer();
  return line;
}

void ShmPeerAdmission::shut_down() {
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->listener.reset();
    shared_->drop_peer();
  }
  thread_->join_until(deadline_after(std::chrono::seconds(1)));
}

}  // namespace headrace::detail
