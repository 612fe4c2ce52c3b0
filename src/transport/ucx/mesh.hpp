// Connects each process of a run with every other, and notices when one is gone. For one thread at
// a time.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/partition.hpp"
#include "transport/ucx/outbox.hpp"
#include "transport/ucx/peer_admission.hpp"

namespace headrace::detail::net {

class Mesh {
 public:
  // Gets each message of a kind that the mesh does not handle itself, with the envelope removed
  // from its header. It may throw `Violation`.
  using Handler = std::function<void(const Envelope&, const IncomingMessage&)>;

  Mesh(const Partition& partition, Duration peer_timeout, Handler handler);

  UcxWorker& worker() { return *worker_; }
  // Connects to the processes that are still missing, and sends heartbeats. Call it about once a
  // millisecond.
  void tick(Clock::time_point now);

  // The names, for a message, of the processes that have never connected.
  std::vector<std::string> missing() const;
  // Lines for the log that may explain why they are missing.
  std::vector<std::string> hints() const;
  bool is_connected(u32 process) const { return peers_[process].state == State::connected; }
  // The first failure that is known, whether it was found here or reported by another process.
  const std::optional<std::string>& failure() const { return failure_; }
  // From now on, the failure of a process that is a side branch is kept apart, by process.
  void keep_side_failures_apart() { side_failures_.emplace(); }
  const std::map<u32, std::string>& side_failures() const { return side_failures_.value(); }
  // Such as `process left at 10.0.0.2:7002`.
  std::string name_of(u32 process) const;

  // These three do nothing if the receiver is not connected. The first two copy their data.
  void post(u32 to, Envelope envelope, std::string_view text = {});
  void post_to_others(const Envelope& envelope, std::string_view text = {});
  // `data` must stay valid until the transfer of `message` is over.
  void send(u32 to, SendProtocol protocol, Outbox::PendingSend& message, std::span<const u8> data);
  Envelope envelope(Kind kind, u32 link_stream = 0, u64 index = 0, bool flag = false) const {
    return {kind, u8(self_), u16(link_stream), flag, index};
  }
  // Both disconnect the process and record a failure. Its later messages are ignored.
  void mark_lost(u32 process, const std::string& why);
  void reject(u32 process, const Violation& violation);

  // Tells the others that this process is leaving. One that goes without a `bye` counts as lost.
  void say_bye();
  bool is_alone() const;
  // Shuts UCX down, so that no transfer makes progress afterwards.
  void close();

 private:
  // An `admitted` peer is sent only heartbeats. It becomes `connected` with its first message,
  // which shows that it has admitted this process too.
  enum class State : u8 { pending, admitted, connected, gone };

  struct Peer {
    Address address;
    State state = State::pending;
    Endpoint* endpoint = nullptr;
    // The handshake's socket. Over shared memory UCX does not report a peer's death, but the
    // operating system closes this.
    std::unique_ptr<Descriptor> socket = {};
    bool has_hung_up = false;
    i64 silent_heartbeats = 0;
    Outbox outbox = {};
  };

  void on_message(const IncomingMessage& message);
  void dispatch(u32 process, const Envelope& received, const IncomingMessage& message);
  void admit(PeerAdmission::Outcome outcome);
  void post_to(Peer& peer, const Envelope& envelope, std::string_view text = {});
  void send_heartbeats();
  void note_failure(const std::string& line);
  void note_failure_of(u32 process, const std::string& line);

  const Partition& partition_;
  u32 self_;
  Duration peer_timeout_;
  Handler handler_;
  std::vector<Peer> peers_;                 // including this process
  std::optional<PeerAdmission> admission_;  // while any peer is `pending`
  std::vector<Endpoint*> to_close_;
  std::optional<std::string> failure_;
  std::optional<std::map<u32, std::string>> side_failures_;
  Clock::time_point next_heartbeat_;
  bool is_leaving_ = false;
  std::optional<UcxWorker> worker_;  // destroyed first, since it writes to the outboxes
};

}  // namespace headrace::detail::net
