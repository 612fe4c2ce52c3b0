// Connects each process of a run with every other, and notices when one is gone. For one thread at
// a time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/partition.hpp"
#include "transport/ucx/outbox.hpp"
#include "transport/ucx/peer_admission.hpp"

namespace headrace::detail::net {

class Mesh {
 public:
  // Gets all but the mesh's own kinds of message, with the rest of the header. It may throw
  // `Violation`.
  using Handler = std::function<void(const Envelope&, const Arrival&)>;

  Mesh(const Partition& partition, Duration peer_timeout, Handler handler);

  UcxWorker& worker() { return *worker_; }
  // Calls those that are not there yet, and keeps the heartbeats. About once a millisecond.
  void tick(Clock::time_point now);

  // Those that have never been there, for people.
  std::vector<std::string> missing() const;
  // Lines that may say why.
  std::vector<std::string> hints() const;
  bool is_there(u32 process) const { return peers_[process].state == State::there; }
  // The first that has come to be known, here or elsewhere.
  const std::optional<std::string>& trouble() const { return trouble_; }
  // Such as `process left at 10.0.0.2:7002`.
  std::string name_of(u32 process) const;

  // All do nothing for a process that is not there.
  void post(u32 to, Envelope envelope, std::string_view text = {});
  void post_to_others(const Envelope& envelope, std::string_view text = {});
  // `data` must outlast the letter.
  void send(u32 to, Manner manner, Outbox::Letter& letter, std::span<const u8> data);
  Envelope envelope(Kind kind, u32 crossing = 0, u64 index = 0, bool flag = false) const {
    return {kind, u8(self_), u16(crossing), flag, index};
  }
  // After either, nothing more is taken from the process.
  void lose(u32 process, const std::string& why);
  void blame(u32 process, const Violation& violation);

  // A process that is gone without a `bye` counts as lost.
  void say_bye();
  bool is_alone() const;
  // No transfer moves after this.
  void close();

 private:
  // One that is admitted gets only heartbeats, until a message shows that it has admitted this one.
  enum class State : u8 { sought, admitted, there, gone };

  struct Peer {
    Address address;
    State state = State::sought;
    Endpoint* endpoint = nullptr;
    // UCX reports no death over shared memory, but the system closes this.
    std::unique_ptr<Descriptor> socket = {};
    bool has_hung_up = false;
    i64 silent_beats = 0;
    Outbox outbox = {};
  };

  void hear(const Arrival& arrival);
  void hear_from(u32 process, const Envelope& heard, const Arrival& arrival);
  void admit(Admission::Outcome outcome);
  void post_to(Peer& peer, const Envelope& envelope, std::string_view text = {});
  void beat();
  void note_trouble(const std::string& line);

  const Partition& partition_;
  u32 self_;
  Duration peer_timeout_;
  Handler handler_;
  std::vector<Peer> peers_;             // this process too
  std::optional<Admission> admission_;  // while any is sought
  std::vector<Endpoint*> to_close_;
  std::optional<std::string> trouble_;
  Clock::time_point next_beat_;
  bool is_leaving_ = false;
  std::optional<UcxWorker> worker_;  // goes first, since it writes to the letters
};

}  // namespace headrace::detail::net
